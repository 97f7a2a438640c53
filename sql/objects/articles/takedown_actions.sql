-- Takedowns at a set time.

CREATE OR REPLACE FUNCTION presstime.schedule_takedown(news_id bigint, at timestamptz) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF isfinite(schedule_takedown.at) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE = 'a takedown needs a time; to cancel one, call presstime.cancel_takedown';
  END IF;
  IF NOT EXISTS (SELECT FROM wm_news n WHERE n.id = schedule_takedown.news_id) THEN
    RAISE no_data_found USING MESSAGE = format('no row of wm_news has id %s', coalesce(news_id::text, 'NULL'));
  END IF;
  INSERT INTO presstime.takedown (news_id, due_at) VALUES (schedule_takedown.news_id, schedule_takedown.at)
  ON CONFLICT ON CONSTRAINT takedown_pkey DO UPDATE SET due_at = excluded.due_at, set_at = excluded.set_at;
  DELETE FROM presstime.failure f WHERE f.kind = 'takedown' AND f.key = schedule_takedown.news_id::text;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.schedule_takedown FROM PUBLIC;
COMMENT ON FUNCTION presstime.schedule_takedown IS 'Has the news taken down at a time, in place of any time that it had.';

CREATE OR REPLACE FUNCTION presstime.cancel_takedown(news_id bigint) RETURNS boolean
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  existed boolean;
BEGIN
  DELETE FROM presstime.takedown t WHERE t.news_id = cancel_takedown.news_id;
  existed := FOUND;
  DELETE FROM presstime.failure f WHERE f.kind = 'takedown' AND f.key = cancel_takedown.news_id::text;
  RETURN existed;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.cancel_takedown FROM PUBLIC;
COMMENT ON FUNCTION presstime.cancel_takedown IS 'Cancels a scheduled takedown. False if there was none, as when it has been done.';

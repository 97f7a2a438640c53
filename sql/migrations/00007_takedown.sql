-- Taking articles down and putting them back up: at once, by a trigger, or at a set time.

-- +goose Up
SET LOCAL lock_timeout = '500ms';
SELECT set_config('search_path', presstime.business_path() || ', pg_temp', true);

INSERT INTO presstime.kind (kind) VALUES ('takedown');

-- +goose StatementBegin
CREATE FUNCTION presstime.follow_enable() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
  target      bigint := coalesce(NEW.article_id, OLD.article_id); -- a form opened before the publish saves NULL
  down        boolean := coalesce(NEW.enable, 1) = 0;
  published   boolean := NEW.status IS NOT DISTINCT FROM 9;
  event_type  text := CASE WHEN down THEN 'article.down' ELSE 'article.up' END;
  gone        boolean;
  was_down    boolean;
  has_page    boolean;
  first_time  timestamptz;
  new_version bigint;
BEGIN
  IF NOT down AND (NOT published OR NEW.article_id IS NULL) THEN
    RETURN NULL; -- It comes up with its next publish.
  END IF;
  SELECT coalesce(presstime.instant(a.publish_time), presstime.instant(a.created_time), 'epoch'), coalesce(a.static_url, '') <> ''
  INTO first_time, has_page
  FROM ap_article a WHERE a.id = target;
  gone := NOT FOUND;
  -- The page and the document of a deleted article outlive it.
  IF gone AND NOT (down AND EXISTS (SELECT FROM presstime.article a WHERE a.article_id = target)) THEN
    RETURN NULL;
  END IF;

  SELECT c.is_down = 1 INTO was_down FROM ap_article_config c WHERE c.article_id = target FOR NO KEY UPDATE;
  IF NOT FOUND AND NOT gone THEN
    INSERT INTO ap_article_config (id, article_id, is_comment, is_forward, is_delete, is_down) OVERRIDING SYSTEM VALUE
    VALUES ((presstime.new_ids('ap_article_config', 1))[1], target, 1, 1, 0, down::integer);
  ELSIF was_down AND NOT published AND NOT has_page
        AND NOT EXISTS (SELECT FROM presstime.event e WHERE e.article_id = target AND e.type IN ('article.published', 'article.up')) THEN
    RETURN NULL; -- It never came up. is_down alone does not show that, as others write it too.
  ELSE
    UPDATE ap_article_config c SET is_down = down::integer WHERE c.article_id = target;
  END IF;

  INSERT INTO presstime.article AS a (article_id, version, first_publish_time) VALUES (target, 2, first_time)
  ON CONFLICT (article_id) DO UPDATE SET version = a.version + 1
  RETURNING a.version INTO new_version;

  IF presstime.wanted(event_type) THEN
    INSERT INTO presstime.event (type, article_id, data)
    VALUES (event_type, target,
            jsonb_build_object('newsId', NEW.id::text, 'articleId', target::text, 'version', new_version));
  END IF;
  RETURN NULL;
END
$$;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.follow_enable FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_enable IS 'Has is_down follow wm_news.enable, and tells the sinks. Down always applies; up only while the status is 9.';

CREATE TRIGGER presstime_follow_enable AFTER UPDATE OF enable ON wm_news FOR EACH ROW
  WHEN (coalesce(NEW.article_id, OLD.article_id) IS NOT NULL AND (coalesce(OLD.enable, 1) = 0) <> (coalesce(NEW.enable, 1) = 0))
  EXECUTE FUNCTION presstime.follow_enable();

-- +goose StatementBegin
CREATE FUNCTION presstime.keep_path() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  INSERT INTO presstime.article (article_id, version, first_publish_time)
  VALUES (OLD.id, 1, coalesce(presstime.instant(OLD.publish_time), presstime.instant(OLD.created_time), 'epoch'))
  ON CONFLICT DO NOTHING;
  RETURN NULL;
END
$$;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.keep_path FROM PUBLIC;
COMMENT ON FUNCTION presstime.keep_path IS 'Notes the time that fixes the path of a page before a client changes or deletes it, so that a takedown still finds the page.';

CREATE TRIGGER presstime_keep_path AFTER UPDATE OF publish_time ON ap_article FOR EACH ROW
  WHEN (OLD.publish_time IS DISTINCT FROM NEW.publish_time) EXECUTE FUNCTION presstime.keep_path();
CREATE TRIGGER presstime_keep_path_of_deleted AFTER DELETE ON ap_article FOR EACH ROW EXECUTE FUNCTION presstime.keep_path();

CREATE TABLE presstime.takedown (
  news_id bigint PRIMARY KEY,
  due_at  timestamptz NOT NULL,
  set_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX takedown_queue ON presstime.takedown (due_at, news_id);
COMMENT ON TABLE presstime.takedown IS 'Takedowns not yet done. Use schedule_takedown() and cancel_takedown(), and read the view jobs.';
COMMENT ON COLUMN presstime.takedown.news_id IS 'The wm_news whose enable is to become 0.';
COMMENT ON COLUMN presstime.takedown.due_at IS 'When.';
COMMENT ON COLUMN presstime.takedown.set_at IS 'When that time was chosen. Lateness never counts from before it.';

-- +goose StatementBegin
CREATE FUNCTION presstime.schedule_takedown(news_id bigint, at timestamptz) RETURNS void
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
-- +goose StatementEnd
COMMENT ON FUNCTION presstime.schedule_takedown IS 'Has the news taken down at a time, in place of any time that it had.';

-- +goose StatementBegin
CREATE FUNCTION presstime.cancel_takedown(news_id bigint) RETURNS boolean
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
-- +goose StatementEnd
COMMENT ON FUNCTION presstime.cancel_takedown IS 'Cancels a scheduled takedown. False if there was none, as when it has been done.';
REVOKE EXECUTE ON FUNCTION presstime.schedule_takedown, presstime.cancel_takedown FROM PUBLIC;

CREATE VIEW presstime.takedown_jobs AS
SELECT 'takedown' AS kind,
       t.news_id::text AS key,
       CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
            WHEN t.due_at > now() THEN 'scheduled'
            ELSE 'due' END AS state,
       t.due_at,
       coalesce(f.attempts, 0) AS attempts,
       f.next_attempt_at,
       f.last_error
FROM presstime.takedown t
LEFT JOIN presstime.failure f ON f.kind = 'takedown' AND f.key = t.news_id::text
                             AND f.row_version = (SELECT n.xmin FROM wm_news n WHERE n.id = t.news_id);
COMMENT ON VIEW presstime.takedown_jobs IS 'The part of jobs that is scheduled takedowns.';

-- Counting stops at 100,000 rows; beyond that, the table's statistics are the estimate.
CREATE VIEW presstime.takedown_counts AS
WITH failing AS MATERIALIZED (
  SELECT f.key, f.due_at, f.next_attempt_at, f.failed_at, f.last_error
  FROM presstime.failure f
  WHERE f.kind = 'takedown'
    AND f.row_version = (SELECT n.xmin FROM presstime.takedown t JOIN wm_news n ON n.id = t.news_id
                         WHERE t.news_id = (CASE WHEN f.kind = 'takedown' THEN f.key END)::bigint)
), troubled AS (
  SELECT count(*) FILTER (WHERE next_attempt_at IS NOT NULL) AS retrying,
         count(*) FILTER (WHERE next_attempt_at IS NULL) AS failed,
         min(due_at) FILTER (WHERE next_attempt_at IS NOT NULL) AS oldest_due_at
  FROM failing
), due AS (
  SELECT count(*) AS counted, min(greatest(due_at, set_at)) AS oldest_due_at
  FROM (SELECT due_at, set_at FROM presstime.takedown
        WHERE due_at <= now() AND news_id::text NOT IN (SELECT key FROM failing) ORDER BY due_at LIMIT 100001) capped
), scheduled AS (
  SELECT count(*) AS counted FROM (SELECT FROM presstime.takedown WHERE due_at > now() ORDER BY due_at LIMIT 100001) capped
), uncounted AS (
  SELECT greatest(c.reltuples::bigint - t.retrying - t.failed - due.counted - scheduled.counted, 0) AS estimate
  FROM troubled t, due, scheduled, pg_class c WHERE c.oid = 'presstime.takedown'::regclass
)
SELECT 'takedown' AS kind,
       scheduled.counted + CASE WHEN scheduled.counted > 100000 AND due.counted <= 100000 THEN estimate ELSE 0 END AS scheduled,
       due.counted + CASE WHEN due.counted > 100000 AND scheduled.counted <= 100000 THEN estimate ELSE 0 END AS due,
       troubled.retrying,
       troubled.failed,
       least(troubled.oldest_due_at, due.oldest_due_at) AS oldest_due_at,
       (SELECT last_error FROM failing ORDER BY failed_at DESC LIMIT 1) AS last_error
FROM troubled, due, scheduled, uncounted;
COMMENT ON VIEW presstime.takedown_counts IS 'The part of dashboard that is scheduled takedowns.';

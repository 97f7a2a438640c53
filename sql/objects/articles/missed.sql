-- News whose time arrives while it is in review. A trigger notes the times that are still to come, so an
-- old row raises nothing, and one that is missed while no poller runs is not overlooked.
-- enable_seqscan is off, as a plan that was kept from when a table was small would read all of it.

CREATE OR REPLACE FUNCTION presstime.follow_review() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
  slot   constant timestamptz := presstime.instant(NEW.publish_time);
  waits  constant boolean := NEW.status IN (1, 3) AND NOT EXISTS (SELECT FROM presstime.held_news h WHERE h.news_id = NEW.id);
  stands constant boolean := OLD.publish_time = NEW.publish_time;
BEGIN
  IF NEW.status = 2 THEN -- or a link would show whatever is written next
    DELETE FROM presstime.preview_link l WHERE l.news_id = NEW.id;
  END IF;
  -- "Now" can lie just ahead, by another machine's clock or in a column that rounds to seconds.
  IF waits AND slot > now() + (CASE WHEN stands THEN '0' ELSE '500ms' END)::interval THEN
    INSERT INTO presstime.in_review (news_id, due_at) VALUES (NEW.id, slot)
    ON CONFLICT (news_id) DO UPDATE SET due_at = excluded.due_at, noticed = false WHERE in_review.due_at <> excluded.due_at;
  ELSIF (waits AND stands) IS NOT TRUE THEN
    DELETE FROM presstime.in_review r WHERE r.news_id = NEW.id;
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_review FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_review IS 'Keeps presstime.in_review, and ends the preview links of a rejected news. A member of a release is left to release.blocked.';

CREATE OR REPLACE TRIGGER presstime_review_inserted AFTER INSERT ON wm_news FOR EACH ROW
  WHEN (NEW.status IN (1, 3)) EXECUTE FUNCTION presstime.follow_review();

CREATE OR REPLACE TRIGGER presstime_review_updated AFTER UPDATE ON wm_news FOR EACH ROW
  WHEN (OLD.status IN (1, 3) OR NEW.status IN (1, 3) OR NEW.status = 2 AND OLD.status IS DISTINCT FROM 2) EXECUTE FUNCTION presstime.follow_review();

CREATE OR REPLACE FUNCTION presstime.note_reviews() RETURNS void LANGUAGE sql AS $$
INSERT INTO presstime.in_review (news_id, due_at)
SELECT n.id, presstime.instant(n.publish_time) FROM wm_news n
WHERE coalesce(n.status, 0) <> 9 AND coalesce(n.status, 0) IN (1, 3) AND presstime.instant(n.publish_time) > now()
  AND NOT EXISTS (SELECT FROM presstime.held_news h WHERE h.news_id = n.id)
ON CONFLICT (news_id) DO UPDATE SET due_at = excluded.due_at, noticed = false WHERE in_review.due_at <> excluded.due_at
$$;
COMMENT ON FUNCTION presstime.note_reviews IS 'Notes the times to come that the triggers have not seen. poller migrate calls it.';

CREATE OR REPLACE FUNCTION presstime.notice_missed(batch_size integer) RETURNS integer
  LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  claimed constant bigint[] := ARRAY(SELECT r.news_id FROM presstime.in_review r WHERE NOT r.noticed AND r.due_at <= now()
                                     ORDER BY r.due_at LIMIT batch_size FOR UPDATE SKIP LOCKED);
BEGIN
  -- A write may have got past the triggers, as those of a replica do.
  PERFORM presstime.require_visible('{SELECT}', 'wm_news');
  DELETE FROM presstime.in_review r
  WHERE r.news_id = ANY (claimed)
    AND (SELECT n.status IN (1, 3) AND presstime.instant(n.publish_time) = r.due_at FROM wm_news n WHERE n.id = r.news_id) IS NOT TRUE;
  WITH noticed AS (UPDATE presstime.in_review r SET noticed = true WHERE r.news_id = ANY (claimed) RETURNING r.news_id, r.due_at)
  INSERT INTO presstime.event (type, data)
  SELECT 'news.missed', jsonb_build_object('newsId', m.news_id::text, 'publishTime', m.due_at) FROM noticed m
  WHERE (SELECT presstime.wanted('news.missed')) ORDER BY m.due_at, m.news_id;
  RETURN cardinality(claimed);
END
$$;
COMMENT ON FUNCTION presstime.notice_missed IS 'Emits news.missed for a batch of news, once for each time. Returns how many it looked at.';

CREATE OR REPLACE VIEW presstime.missed AS
SELECT r.news_id, r.due_at
FROM presstime.in_review r
WHERE r.due_at <= now() AND (SELECT n.status IN (1, 3) FROM wm_news n WHERE n.id = r.news_id);
GRANT SELECT ON presstime.missed TO PUBLIC;
COMMENT ON VIEW presstime.missed IS 'News whose time came while it was in review, until it is approved, rejected or given another time.';
COMMENT ON COLUMN presstime.missed.news_id IS 'The wm_news.';
COMMENT ON COLUMN presstime.missed.due_at IS 'Its publish_time.';

-- Doing the takedowns whose time has come.

CREATE OR REPLACE VIEW presstime.due_takedowns WITH (security_invoker) AS
SELECT t.news_id,
       t.due_at,
       (SELECT coalesce(f.next_attempt_at, 'infinity') FROM presstime.failure f
        WHERE f.kind = 'takedown' AND f.key = t.news_id::text
          AND f.row_version = (SELECT n.xmin FROM wm_news n WHERE n.id = t.news_id)) AS retry_at
FROM presstime.takedown t
WHERE t.due_at <= now() AND (SELECT NOT presstime.paused('takedown'));
GRANT SELECT ON presstime.due_takedowns TO PUBLIC;
COMMENT ON VIEW presstime.due_takedowns IS 'Takedowns whose time has come. retry_at is NULL unless one has failed and its news has not been edited since.';

-- A move or a cancellation that commits before the claim is obeyed.
CREATE OR REPLACE FUNCTION presstime.claim_takedowns(batch_size integer, only_ids bigint[]) RETURNS bigint[]
  LANGUAGE sql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
SELECT ARRAY(
  SELECT t.news_id
  FROM presstime.due_takedowns due
  JOIN presstime.takedown t ON t.news_id = due.news_id AND t.due_at <= now()
  JOIN wm_news n ON n.id = t.news_id
  WHERE CASE WHEN claim_takedowns.only_ids IS NULL THEN due.retry_at IS NULL
             ELSE due.news_id = ANY (claim_takedowns.only_ids) AND coalesce(due.retry_at, now()) <= now() END
  ORDER BY due.due_at, due.news_id
  LIMIT claim_takedowns.batch_size
  FOR UPDATE OF t SKIP LOCKED FOR NO KEY UPDATE OF n SKIP LOCKED)
$$;
COMMENT ON FUNCTION presstime.claim_takedowns IS 'Locks, with their news, the next due takedowns that have not failed, or those with these ids whose wait is over.';

CREATE OR REPLACE FUNCTION presstime.run_takedowns(poller text, batch_size integer DEFAULT 200, only_ids bigint[] DEFAULT NULL) RETURNS real[]
  LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
  SET enable_bitmapscan = on SET enable_material = on SET plan_cache_mode = auto -- so that reset_planner ends with the call
AS $$
#variable_conflict use_variable
DECLARE
  claimed  bigint[];
  orphaned bigint[];
  still_up text;
  finished timestamptz;
  lateness real[];
BEGIN
  -- A hidden news would count as deleted, and enable alone takes nothing down.
  PERFORM presstime.require_visible('{SELECT, UPDATE}', 'wm_news'), presstime.require_takedown_trigger();

  claimed := presstime.claim_takedowns(batch_size, only_ids);
  IF presstime.has_app_triggers() THEN
    PERFORM presstime.reset_planner();
  END IF;
  UPDATE wm_news SET enable = 0 WHERE id = ANY (claimed) AND coalesce(enable, 1) <> 0;

  SELECT min(CASE WHEN coalesce(n.enable, 1) <> 0 THEN 'a trigger or policy on wm_news kept enable from becoming 0'
                  WHEN coalesce(c.is_down, 0) = 0 AND coalesce(c.is_delete, 0) = 0 AND c.article_id IS NOT NULL
                       AND EXISTS (SELECT FROM ap_article a WHERE a.id = n.article_id)
                  THEN 'enable is 0, but ap_article_config.is_down did not follow: a trigger kept it from changing, or enable was 0 before' END)
  INTO still_up
  FROM wm_news n LEFT JOIN ap_article_config c ON c.article_id = n.article_id WHERE n.id = ANY (claimed);
  PERFORM presstime.assert(still_up IS NULL, still_up);

  -- With its news deleted, a takedown has nothing left to do.
  orphaned := ARRAY(
    SELECT t.news_id
    FROM (SELECT news_id FROM presstime.due_takedowns WHERE retry_at IS NULL ORDER BY due_at, news_id LIMIT batch_size) head
    JOIN presstime.takedown t USING (news_id)
    WHERE t.due_at <= now() AND NOT EXISTS (SELECT FROM wm_news n WHERE n.id = t.news_id)
    FOR UPDATE OF t SKIP LOCKED);

  PERFORM presstime.clear_failures('takedown', (claimed || orphaned)::text[]);
  finished := clock_timestamp();
  WITH ended AS (
    DELETE FROM presstime.takedown WHERE news_id = ANY (claimed || orphaned)
    RETURNING news_id, greatest(due_at, set_at) AS due_at
  ), recorded AS (
    INSERT INTO presstime.done AS d (kind, key, due_at, done_at, poller, outcome)
    SELECT 'takedown', news_id::text, due_at, finished, run_takedowns.poller, CASE WHEN news_id = ANY (orphaned) THEN 'skipped' ELSE 'done' END
    FROM ended
    RETURNING date_part('epoch', finished - d.due_at)::real
  )
  SELECT ARRAY(TABLE recorded) INTO lateness;
  RETURN lateness;
END
$$;
COMMENT ON FUNCTION presstime.run_takedowns IS 'Does one batch of takedowns, with the rights of its caller, and returns how late each was.';

-- Doing the takedowns whose time has come.
-- enable_seqscan is off, as a plan that was kept from when a table was small would read all of it.

{{- /* What is due, for a takedown t. As for publishing, these are templates, which views with either rights can use. */}}
{{- define "takedown_has_come"}}(t.due_at <= now()){{end}}
{{- define "takedown_version"}}coalesce((SELECT n.xmin FROM wm_news n WHERE n.id = t.news_id), '0'){{end}}
{{- define "takedown_failure"}}(f.kind = 'takedown' AND f.key = t.news_id::text AND f.row_version = {{template "takedown_version"}}){{end}}

CREATE OR REPLACE VIEW presstime.due_takedowns WITH (security_invoker) AS
SELECT t.news_id,
       t.due_at,
       (SELECT coalesce(f.next_attempt_at, 'infinity') FROM presstime.failure f WHERE {{template "takedown_failure"}}) AS retry_at,
       {{template "takedown_version"}} AS row_version,
       greatest(t.due_at, t.set_at) AS late_from
FROM presstime.takedown t
WHERE {{template "takedown_has_come"}} AND (SELECT NOT presstime.is_paused('takedown'));
GRANT SELECT ON presstime.due_takedowns TO PUBLIC;
COMMENT ON VIEW presstime.due_takedowns IS 'Takedowns whose time has come. retry_at is NULL unless one has failed and its news has not been edited since.';

CREATE OR REPLACE FUNCTION presstime.next_takedown() RETURNS TABLE (due_at timestamptz) LANGUAGE sql STABLE AS $$
SELECT t.due_at FROM presstime.takedown t WHERE NOT {{template "takedown_has_come"}} ORDER BY t.due_at LIMIT 1
$$;
COMMENT ON FUNCTION presstime.next_takedown IS 'The next time, if there is one, for which the leader and the standbys wake.';

-- A move or a cancellation that commits before the claim is obeyed.
CREATE OR REPLACE FUNCTION presstime.claim_takedowns(batch_size integer, only_ids bigint[]) RETURNS bigint[]
  LANGUAGE sql SET enable_seqscan = off AS $$
SELECT ARRAY(
  SELECT t.news_id
  FROM (SELECT news_id FROM presstime.due_takedowns
        WHERE CASE WHEN claim_takedowns.only_ids IS NULL THEN retry_at IS NULL
                   ELSE news_id = ANY (claim_takedowns.only_ids) AND coalesce(retry_at, now()) <= now() END
        ORDER BY due_at, news_id) due,
       LATERAL (SELECT news_id, news_deleted FROM presstime.takedown t WHERE news_id = due.news_id AND {{template "takedown_has_come"}} FOR UPDATE SKIP LOCKED) t
  WHERE t.news_deleted OR coalesce((SELECT true FROM wm_news n WHERE n.id = t.news_id FOR NO KEY UPDATE SKIP LOCKED),
                                   (SELECT false FROM wm_news n WHERE n.id = t.news_id), true)
  LIMIT claim_takedowns.batch_size)
$$;
COMMENT ON FUNCTION presstime.claim_takedowns IS 'Locks, with any news that they have, the next due takedowns that have not failed, or those with these ids whose wait is over.';

-- A hidden row would count as deleted, and enable alone takes nothing down.
CREATE OR REPLACE FUNCTION presstime.require_takedowns() RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  PERFORM presstime.require_visible('{SELECT, UPDATE}', 'wm_news', 'ap_article_config'), presstime.require_visible('{SELECT}', 'ap_article'),
          presstime.require_takedown_trigger();
END
$$;
COMMENT ON FUNCTION presstime.require_takedowns IS 'Fails unless its caller can take articles down, and see that they are.';

CREATE OR REPLACE FUNCTION presstime.take_down(news bigint[], takedowns presstime.takedown[]) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  articles bigint[];
  still_up text;
BEGIN
  -- Find the articles, and every news that has one of those.
  articles := ARRAY(SELECT unnest(t.article_ids) FROM unnest(takedowns) t
                    UNION SELECT n.article_id FROM wm_news n WHERE n.id = ANY (news) AND n.article_id <> 0);
  news := news || ARRAY(SELECT n.id::bigint FROM wm_news n WHERE n.article_id = ANY (articles));

  -- The trigger on enable takes down the articles that have a news. The others go down here. History has them all.
  IF presstime.has_app_triggers() THEN
    PERFORM presstime.reset_planner();
  END IF;
  SET LOCAL presstime.on_timeline = on;
  UPDATE wm_news n SET enable = 0 WHERE n.id = ANY (news) AND (coalesce(n.enable, 1) <> 0 OR presstime.is_up(n.article_id));
  PERFORM presstime.set_down(array_agg(orphan.id), array_agg(orphan.news_id), true)
  FROM (SELECT a.id, min(t.news_id) AS news_id FROM unnest(takedowns) t, unnest(t.article_ids) a (id)
        WHERE (SELECT true FROM wm_news n WHERE n.article_id = a.id LIMIT 1) IS NULL GROUP BY a.id) orphan;

  -- Make sure that no trigger undid a write, or would at the commit.
  SET CONSTRAINTS ALL IMMEDIATE;
  still_up := CASE WHEN EXISTS (SELECT FROM wm_news n WHERE n.id = ANY (news) AND coalesce(n.enable, 1) <> 0)
                   THEN 'wm_news kept enable from becoming 0'
                   WHEN presstime.still_up(articles) <> '{}'
                   THEN 'wm_news or ap_article_config kept is_down from becoming 1' END;
  PERFORM presstime.assert(still_up IS NULL, 'a trigger or policy on ' || still_up);
END
$$;
COMMENT ON FUNCTION presstime.take_down IS 'Takes down locked news, and any articles that these takedowns have noted, or else fails.';

CREATE OR REPLACE FUNCTION presstime.run_takedowns(
  poller text, batch_size integer DEFAULT 200, only_ids bigint[] DEFAULT NULL, OUT claimed integer, OUT lateness real[]
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
#variable_conflict use_variable
DECLARE
  ids      bigint[];
  cleared  jsonb;
  finished timestamptz;
BEGIN
  PERFORM presstime.require_takedowns();

  -- 1. Lock the takedowns.
  ids := presstime.claim_takedowns(batch_size, only_ids);
  claimed := cardinality(ids);

  -- 2. Take down their news, and the articles that those once had.
  PERFORM presstime.take_down(ARRAY(SELECT t.news_id FROM presstime.takedown t WHERE t.news_id = ANY (ids) AND NOT t.news_deleted),
                              ARRAY(SELECT t FROM presstime.takedown t WHERE t.news_id = ANY (ids) AND t.article_ids <> '{}'));

  -- 3. Record them. One whose news was deleted before it was published had nothing to do.
  cleared := presstime.clear_failures('takedown', ids::text[]);
  finished := clock_timestamp();
  WITH ended AS (
    DELETE FROM presstime.takedown t WHERE t.news_id = ANY (ids)
    RETURNING t.news_id, greatest(t.due_at, t.set_at) AS due_at,
              t.article_ids = '{}' AND (t.news_deleted OR (SELECT true FROM wm_news n WHERE n.id = t.news_id) IS NULL) AS skipped
  ), recorded AS (
    INSERT INTO presstime.done AS d (kind, key, due_at, started_at, done_at, poller, attempts, outcome)
    SELECT 'takedown', news_id::text, due_at, now(), finished, run_takedowns.poller, presstime.attempts(cleared, news_id::text),
           CASE WHEN skipped THEN 'skipped' ELSE 'done' END
    FROM ended
    RETURNING d.outcome, date_part('epoch', finished - d.due_at)::real AS seconds
  )
  SELECT ARRAY(SELECT seconds FROM recorded WHERE outcome = 'done') INTO lateness;
END
$$;
COMMENT ON FUNCTION presstime.run_takedowns IS 'Does one batch of takedowns, with the rights of its caller, and returns how late each was.';

-- Does one batch. A move or a cancellation that commits before the claim is obeyed.
SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;

WITH claimed AS MATERIALIZED (
  SELECT t.news_id, coalesce(n.enable, 1) <> 0 AS up {{template "batch" .}}
),

-- With its news deleted, a takedown has nothing left to do.
orphaned AS MATERIALIZED (
  SELECT t.news_id
  FROM (SELECT news_id FROM presstime.takedown t WHERE {{template "due"}} ORDER BY due_at, news_id LIMIT 200) head
  JOIN presstime.takedown t USING (news_id)
  WHERE t.due_at <= now() AND NOT EXISTS (SELECT FROM wm_news n WHERE n.id = t.news_id)
  FOR UPDATE OF t SKIP LOCKED
),

taken_down AS (
  UPDATE wm_news SET enable = 0 WHERE id = ANY (ARRAY(SELECT news_id FROM claimed WHERE up))
),

finished AS (
  DELETE FROM presstime.takedown WHERE news_id = ANY (ARRAY(SELECT news_id FROM claimed UNION ALL TABLE orphaned))
  RETURNING news_id, greatest(due_at, set_at) AS due_at
),

forgiven AS (
  DELETE FROM presstime.failure WHERE kind = 'takedown' AND key = ANY (ARRAY(SELECT news_id::text FROM finished))
),

recorded AS (
  INSERT INTO presstime.done (kind, key, due_at, done_at, poller, outcome)
  SELECT 'takedown', news_id::text, due_at, (SELECT clock_timestamp()), {{quote .Poller}},
         CASE WHEN news_id IN (TABLE orphaned) THEN 'skipped' ELSE 'done' END
  FROM finished
  RETURNING extract(epoch FROM done_at - due_at)::real AS lateness
)

-- Failing here undoes it all: a hidden news would count as deleted, and enable alone takes nothing down.
SELECT ARRAY(TABLE recorded) WHERE presstime.require_visible('{SELECT, UPDATE}', 'wm_news') AND presstime.require_takedown_trigger()

-- Scheduled takedowns, as operators read them.

CREATE OR REPLACE VIEW presstime.takedown_jobs AS
SELECT 'takedown' AS kind,
       t.news_id::text AS key,
       CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
            WHEN {{template "takedown_has_come"}} THEN 'due'
            ELSE 'scheduled' END AS state,
       t.due_at,
       coalesce(f.attempts, 0) AS attempts,
       f.next_attempt_at,
       f.last_error,
       t.news_id AS id
FROM presstime.takedown t
LEFT JOIN presstime.failure f ON {{template "takedown_failure"}};
COMMENT ON VIEW presstime.takedown_jobs IS 'The part of jobs that is scheduled takedowns.';

-- Counting stops at 100,000 rows; beyond that, the table's statistics are the estimate.
CREATE OR REPLACE VIEW presstime.takedown_counts AS
WITH failing AS MATERIALIZED (
  SELECT f.key, f.due_at, f.next_attempt_at, f.failed_at, f.last_error
  FROM presstime.failure f
  WHERE f.kind = 'takedown'
    AND f.row_version = (SELECT {{template "takedown_version"}} FROM presstime.takedown t
                         WHERE t.news_id = (CASE WHEN f.kind = 'takedown' THEN f.key END)::bigint)
), troubled AS (
  SELECT count(*) FILTER (WHERE next_attempt_at IS NOT NULL) AS retrying,
         count(*) FILTER (WHERE next_attempt_at IS NULL) AS failed,
         min(due_at) FILTER (WHERE next_attempt_at IS NOT NULL) AS oldest_due_at
  FROM failing
), due AS (
  SELECT count(*) AS counted, min(greatest(due_at, set_at)) AS oldest_due_at
  FROM (SELECT due_at, set_at FROM presstime.takedown t
        WHERE {{template "takedown_has_come"}} AND news_id::text NOT IN (SELECT key FROM failing) ORDER BY due_at LIMIT 100001) capped
), scheduled AS (
  SELECT count(*) AS counted FROM (SELECT FROM presstime.takedown t WHERE NOT {{template "takedown_has_come"}} ORDER BY due_at LIMIT 100001) capped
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

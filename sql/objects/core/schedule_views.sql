-- Schedules, as operators read them.

CREATE OR REPLACE VIEW presstime.schedule_jobs AS
SELECT kind, presstime.slot_key(next_slot) AS key,
       CASE WHEN next_slot > now() THEN 'scheduled' ELSE 'due' END AS state,
       next_slot AS due_at, 0 AS attempts, NULL::timestamptz AS next_attempt_at, NULL::text AS last_error, 0::bigint AS id
FROM presstime.schedule
UNION ALL
SELECT kind, key, CASE WHEN f.attempts IS NULL THEN 'due' ELSE presstime.failure_state(f.next_attempt_at) END,
       r.slot, coalesce(f.attempts, 0), f.next_attempt_at, f.last_error, 0::bigint
FROM presstime.schedule_run r LEFT JOIN presstime.failure f USING (kind, key);
COMMENT ON VIEW presstime.schedule_jobs IS 'The part of jobs that is schedules: the next slot of each, triggers, and slots in trouble.';

CREATE OR REPLACE VIEW presstime.schedule_counts AS
SELECT kind,
       count(*) FILTER (WHERE state = 'scheduled') AS scheduled,
       count(*) FILTER (WHERE state = 'due') AS due,
       count(*) FILTER (WHERE state = 'retrying') AS retrying,
       count(*) FILTER (WHERE state = 'failed') AS failed,
       min(due_at) FILTER (WHERE state IN ('due', 'retrying')) AS oldest_due_at,
       (SELECT f.last_error FROM presstime.failure f WHERE f.kind = j.kind ORDER BY f.failed_at DESC LIMIT 1) AS last_error
FROM presstime.schedule_jobs j GROUP BY kind;
COMMENT ON VIEW presstime.schedule_counts IS 'The part of dashboard that is schedules.';

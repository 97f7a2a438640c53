-- Recurring schedules.

-- +goose Up
CREATE VIEW presstime.schedule_jobs AS
SELECT kind, key, presstime.failure_state(next_attempt_at) AS state, due_at, attempts, next_attempt_at, last_error
FROM presstime.failure WHERE kind LIKE 'schedule:%';
COMMENT ON VIEW presstime.schedule_jobs IS 'The part of jobs that is schedules.';

CREATE VIEW presstime.schedule_counts AS
SELECT kind, 0::bigint AS scheduled, 0::bigint AS due,
       count(*) FILTER (WHERE state = 'retrying') AS retrying, count(*) FILTER (WHERE state = 'failed') AS failed,
       min(due_at) FILTER (WHERE state = 'retrying') AS oldest_due_at, max(last_error) AS last_error
FROM presstime.schedule_jobs GROUP BY kind;
COMMENT ON VIEW presstime.schedule_counts IS 'The part of dashboard that is schedules.';

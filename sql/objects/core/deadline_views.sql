-- Deadline rules, as operators read them.

CREATE OR REPLACE VIEW presstime.deadline_jobs AS
SELECT kind, key, presstime.failure_state(next_attempt_at) AS state, due_at, attempts, next_attempt_at, last_error, 0::bigint AS id
FROM presstime.failure WHERE kind LIKE 'deadline:%';
COMMENT ON VIEW presstime.deadline_jobs IS 'The part of jobs that is deadlines: rows in trouble.';

-- Once next_due_at has passed, at least one row is due, even if no poller is there to count.
CREATE OR REPLACE VIEW presstime.deadline_counts AS
SELECT d.kind,
       greatest(d.scheduled - passed.rows, 0) AS scheduled,
       d.due + passed.rows AS due,
       troubled.retrying,
       troubled.failed,
       least(d.oldest_due_at, troubled.oldest_due_at, CASE WHEN passed.rows > 0 THEN d.next_due_at END) AS oldest_due_at,
       (SELECT f.last_error FROM presstime.failure f WHERE f.kind = d.kind ORDER BY f.failed_at DESC LIMIT 1) AS last_error
FROM presstime.deadline d,
     LATERAL (SELECT CASE WHEN d.next_due_at <= now() THEN 1 ELSE 0 END AS rows) passed,
     LATERAL (SELECT count(f.next_attempt_at) AS retrying, count(*) - count(f.next_attempt_at) AS failed,
                     min(f.due_at) FILTER (WHERE f.next_attempt_at IS NOT NULL) AS oldest_due_at
              FROM presstime.failure f WHERE f.kind = d.kind) troubled;
COMMENT ON VIEW presstime.deadline_counts IS 'The part of dashboard that is deadlines.';

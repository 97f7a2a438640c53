-- Deliveries to sinks.

-- +goose Up
CREATE VIEW presstime.delivery_jobs AS
SELECT kind, key, presstime.failure_state(next_attempt_at) AS state, due_at, attempts, next_attempt_at, last_error
FROM presstime.failure WHERE kind LIKE 'deliver:%';
COMMENT ON VIEW presstime.delivery_jobs IS 'The part of jobs that is deliveries.';

CREATE VIEW presstime.delivery_counts AS
SELECT kind, 0::bigint AS scheduled, 0::bigint AS due,
       count(*) FILTER (WHERE state = 'retrying') AS retrying, count(*) FILTER (WHERE state = 'failed') AS failed,
       min(due_at) FILTER (WHERE state = 'retrying') AS oldest_due_at, max(last_error) AS last_error
FROM presstime.delivery_jobs GROUP BY kind;
COMMENT ON VIEW presstime.delivery_counts IS 'The part of dashboard that is deliveries.';

-- +goose StatementBegin
CREATE FUNCTION presstime.retry_deliveries(kind text, keys text[]) RETURNS bigint
BEGIN ATOMIC
  SELECT presstime.retry_rows(kind, keys);
END;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.retry_deliveries FROM PUBLIC;

-- A rule that notifies looks only at rows that fell due after presstime.deadline.notified_until, and has a row of presstime.notified for
-- each that it has dealt with. That window moves only when there are records to prune, so an idle rule writes nothing. A record
-- outlasts max_age by longer than any batch takes, and by both clocks: one that is ahead for a moment would otherwise lose it.
-- $1 the kind, $2 the digest of its definition, $3 the time from which rows may be waiting, $4 the poller's clock,
-- $5 max_age and $6 the time limit of a batch, in seconds, $7 how many to prune.
WITH oldest AS (
  SELECT least(now(), $4) - make_interval(secs => $5) AS row_at, least(now(), $4) - make_interval(secs => $5 + $6) AS record_at
),

target AS (
  SELECT greatest(d.notified_until, least(row_at, $3::timestamptz - interval '1 microsecond')) AS until, record_at
  FROM presstime.deadline d, oldest WHERE d.kind = $1 AND presstime.in_force($1, $2)
),

pruned AS (
  DELETE FROM presstime.notified WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM presstime.notified WHERE kind = $1 AND due_at < (SELECT least(until, record_at) FROM target) ORDER BY due_at LIMIT $7))
  RETURNING 1
),

moved AS (
  UPDATE presstime.deadline d SET notified_until = until FROM target WHERE d.kind = $1 AND d.notified_until < until AND EXISTS (TABLE pruned)
)

SELECT count(*) FROM pruned

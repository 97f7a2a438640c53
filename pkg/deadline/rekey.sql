-- Notes how a rule that notifies writes its rows' keys. If that has changed, its records no longer name its rows: so it
-- goes on after the last time that it dealt with, and reminders in trouble are recorded as skipped.
-- $1 the kind, $2 the form, $3 the poller, $4 the digest of its definition.
WITH rekeyed AS (
  SELECT kind FROM presstime.deadline WHERE kind = $1 AND key_form <> $2 AND presstime.in_force($1, $4)
),

lost AS (
  DELETE FROM presstime.failure WHERE kind IN (TABLE rekeyed) RETURNING kind, key, due_at
),

recorded AS (
  INSERT INTO presstime.done (kind, key, due_at, done_at, poller, outcome) SELECT kind, key, coalesce(due_at, now()), now(), $3, 'skipped' FROM lost
)

UPDATE presstime.deadline
SET key_form = $2,
    notified_until = greatest(notified_until, (SELECT max(due_at) FROM presstime.notified WHERE kind IN (TABLE rekeyed)))
WHERE kind = $1 AND key_form IS DISTINCT FROM $2 AND presstime.in_force($1, $4)

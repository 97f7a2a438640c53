-- Notes how a rule writes its rows' keys. If that has changed, its records no longer name its rows. Rows in trouble start afresh;
-- but reminders in trouble are recorded as skipped, and their rule goes on after the last time that it dealt with.
-- $1 the kind, $2 the form, $3 the poller, $4 the digest of its definition, $5 whether it notifies, $6 whether its keys name their table.
WITH rekeyed AS (
  SELECT kind FROM presstime.deadline WHERE kind = $1 AND coalesce(key_form <> $2, $6) AND presstime.in_force($1, $4)
),

lost AS (
  DELETE FROM presstime.failure WHERE kind IN (TABLE rekeyed) RETURNING kind, key, due_at
),

recorded AS (
  INSERT INTO presstime.done (kind, key, due_at, done_at, poller, outcome) SELECT kind, key, coalesce(due_at, now()), now(), $3, 'skipped' FROM lost WHERE $5
)

UPDATE presstime.deadline
SET key_form = $2,
    notified_until = CASE WHEN $5 AND EXISTS (TABLE rekeyed) THEN greatest(notified_until, presstime.last_notified(kind)) ELSE notified_until END
WHERE kind = $1 AND key_form IS DISTINCT FROM $2 AND presstime.in_force($1, $4)

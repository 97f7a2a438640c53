-- Stores a rule that is in force. If it has changed, its rows in trouble start afresh. It returns whether the rule has stopped notifying.
-- $1 the kind, $2 the digest of what becomes of a row, $3 whether it notifies, $4 max_age in seconds,
-- $5 the digest of its definition, $6 whether it has a guard.
WITH in_force AS MATERIALIZED (SELECT $1::text AS kind WHERE presstime.lock_in_force($1, $5)),

stored AS (
  SELECT EXISTS (SELECT FROM presstime.deadline WHERE kind = $1 AND notified_until IS NOT NULL) AS notified
),

changed AS (
  INSERT INTO presstime.deadline AS d (kind, digest, notified_until)
  SELECT kind, $2, CASE WHEN $3 THEN now() - make_interval(secs => $4) END FROM in_force
  ON CONFLICT (kind) DO UPDATE
  SET digest = excluded.digest, upcoming = '[]', notified_until = CASE WHEN $3 THEN coalesce(d.notified_until, excluded.notified_until) END,
      key_form = CASE WHEN $3 THEN d.key_form END
  WHERE d.digest <> excluded.digest
  RETURNING kind
),

guarded AS (
  UPDATE presstime.kind SET guard_due = true WHERE kind IN (TABLE changed) AND $6
),

-- The window may have passed a reminder in trouble, which then only its record leads to.
renewed AS (
  UPDATE presstime.failure SET attempts = 0, next_attempt_at = now() WHERE kind IN (TABLE changed) AND $3 AND (TABLE stored)
),

dropped AS (
  DELETE FROM presstime.failure WHERE kind IN (TABLE changed) AND NOT ($3 AND (TABLE stored))
)

SELECT notified AND NOT $3 AND EXISTS (TABLE in_force) FROM stored

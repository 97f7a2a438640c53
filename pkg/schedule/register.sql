-- $1 the kind, $2 its spec, $3 zone, $4 previous slot, $5 next slot, $6 the digest of its definition.
WITH in_force AS MATERIALIZED (SELECT $1::text AS kind WHERE presstime.lock_in_force($1, $6)),

changed AS (
  UPDATE presstime.schedule
  SET spec = $2, timezone = $3, previous_slot = CASE WHEN begun THEN previous_slot ELSE $4 END, next_slot = $5
  WHERE kind = (SELECT kind FROM presstime.schedule WHERE kind IN (TABLE in_force) AND (spec, timezone) <> ($2, $3) FOR NO KEY UPDATE SKIP LOCKED)
)

INSERT INTO presstime.schedule (kind, spec, timezone, previous_slot, next_slot)
SELECT kind, $2, $3, $4, $5 FROM in_force WHERE NOT EXISTS (SELECT FROM presstime.schedule WHERE kind = $1)
ON CONFLICT DO NOTHING

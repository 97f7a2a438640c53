-- Writes this replica's heartbeat and reads the others', or one blank row. Safe to send twice.
-- $1 id, $2 role, $3 version, $4 when the process started, which tells apart two with one id, $5 its kinds.
WITH beat AS (
    INSERT INTO presstime.heartbeat AS h (id, role, version, started_at, last_seen, kinds, kinds_of)
    SELECT $1, $2, $3, $4, now(), $5, $4
    FROM set_config('synchronous_commit', 'off', true) -- a replica is alive also while a standby is away
    ON CONFLICT (id) DO UPDATE
    SET role = excluded.role, version = excluded.version,
        started_at = excluded.started_at, last_seen = excluded.last_seen, kinds_of = excluded.kinds_of,
        kinds = CASE WHEN h.kinds = excluded.kinds THEN h.kinds ELSE excluded.kinds END -- a long list is then not written again
),
long_dead AS (
    DELETE FROM presstime.heartbeat
    WHERE id <> $1 AND last_seen NOT BETWEEN now() - interval '1 hour' AND now() + interval '1 minute'
)
-- This sees the rows as they were before the beat, so the id's own row shows up only if another process wrote it.
SELECT coalesce(live.id, '') AS id, coalesce(live.role, '') AS role, clock.went_back
FROM (SELECT greatest((SELECT last_seen FROM presstime.heartbeat WHERE id = $1), (SELECT max(drained_at) FROM presstime.kind))
             > clock_timestamp() + interval '1 second' IS TRUE AS went_back) AS clock
LEFT JOIN (presstime.pollers AS live JOIN presstime.heartbeat AS written USING (id)) ON (written.id, written.started_at) <> ($1, $4)

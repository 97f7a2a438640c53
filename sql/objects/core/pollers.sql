-- The live replicas.

CREATE OR REPLACE VIEW presstime.pollers AS
SELECT id, role, version, last_seen, started_at
FROM presstime.heartbeat WHERE last_seen > clock_timestamp() - interval '3 seconds';
COMMENT ON VIEW presstime.pollers IS 'Replicas heard from in the last three seconds.';
COMMENT ON COLUMN presstime.pollers.id IS 'The replica''s --id.';
COMMENT ON COLUMN presstime.pollers.role IS 'leader, standby, or acting (at work without etcd).';
COMMENT ON COLUMN presstime.pollers.version IS 'The version of its binary.';
COMMENT ON COLUMN presstime.pollers.last_seen IS 'Its latest heartbeat.';
COMMENT ON COLUMN presstime.pollers.started_at IS 'When it joined.';

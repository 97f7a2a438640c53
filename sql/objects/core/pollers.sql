-- The live replicas.

CREATE OR REPLACE VIEW presstime.pollers AS
SELECT id, role, version, last_seen, started_at
FROM presstime.heartbeat
WHERE last_seen > clock_timestamp() - interval '3 seconds' AND last_seen < clock_timestamp() + interval '3 seconds'; -- the clock may have gone back
COMMENT ON VIEW presstime.pollers IS 'Replicas heard from in the last three seconds.';
COMMENT ON COLUMN presstime.pollers.id IS 'The replica''s --id.';
COMMENT ON COLUMN presstime.pollers.role IS 'leader, standby, or acting (at work without etcd).';
COMMENT ON COLUMN presstime.pollers.version IS 'The version of its binary.';
COMMENT ON COLUMN presstime.pollers.last_seen IS 'Its latest heartbeat.';
COMMENT ON COLUMN presstime.pollers.started_at IS 'When it joined.';

-- A poller that does not say which kinds it has may have any.
CREATE OR REPLACE VIEW presstime.unattended_kinds AS
WITH at_work AS MATERIALIZED (
  SELECT CASE WHEN h.kinds_of = h.started_at THEN h.kinds END AS kinds
  FROM presstime.heartbeat h JOIN presstime.pollers p USING (id) WHERE p.role <> 'standby'
)
SELECT k.kind, EXISTS (TABLE at_work) AS others_at_work
FROM presstime.kind k WHERE NOT EXISTS (SELECT FROM at_work WHERE kinds IS NULL OR k.kind = ANY (kinds));
GRANT SELECT ON presstime.unattended_kinds TO PUBLIC;
COMMENT ON VIEW presstime.unattended_kinds IS 'The kinds that no poller at work has.';

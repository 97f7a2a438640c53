-- The live processes, and the kinds that they have.

CREATE OR REPLACE VIEW presstime.processes AS
SELECT process, id, role, version, last_seen, started_at, election, kinds, digests, stale
FROM presstime.heartbeat
WHERE last_seen > clock_timestamp() - interval '3 seconds' AND last_seen < clock_timestamp() + interval '3 seconds'; -- the clock may have gone back
GRANT SELECT ON presstime.processes TO PUBLIC;
COMMENT ON VIEW presstime.processes IS 'The heartbeats of the last three seconds: of replicas, and of poller once.';

CREATE OR REPLACE VIEW presstime.pollers AS
SELECT id, role, version, last_seen, started_at, election, stale FROM presstime.processes WHERE role <> 'once';
COMMENT ON VIEW presstime.pollers IS 'Replicas heard from in the last three seconds.';
COMMENT ON COLUMN presstime.pollers.id IS 'The replica''s --id.';
COMMENT ON COLUMN presstime.pollers.role IS 'leader, standby, or acting (at work while its etcd is out of reach).';
COMMENT ON COLUMN presstime.pollers.version IS 'The version of its binary.';
COMMENT ON COLUMN presstime.pollers.last_seen IS 'Its latest heartbeat.';
COMMENT ON COLUMN presstime.pollers.started_at IS 'When it joined.';
COMMENT ON COLUMN presstime.pollers.election IS 'Its --election-name.';
COMMENT ON COLUMN presstime.pollers.stale IS 'A leader has replaced a part of its file since it read that. It leads only if all replicas are stale.';

CREATE OR REPLACE VIEW presstime.unattended_kinds AS
WITH at_work AS MATERIALIZED (SELECT kinds, digests FROM presstime.processes WHERE role IN ('leader', 'acting'))
SELECT k.kind, EXISTS (TABLE at_work) AS others_at_work
FROM presstime.kind k
WHERE k.removed_at IS NOT NULL OR (k.kind, k.digest) NOT IN (SELECT own.kind, own.digest FROM at_work, unnest(kinds, digests) AS own (kind, digest));
GRANT SELECT ON presstime.unattended_kinds TO PUBLIC;
COMMENT ON VIEW presstime.unattended_kinds IS 'The kinds whose definition in force no poller at work has.';

CREATE OR REPLACE VIEW presstime.differing_kinds AS
WITH own AS MATERIALIZED (
  SELECT process, id, role, own.kind COLLATE "C" AS kind, own.digest FROM presstime.processes, unnest(kinds, digests) AS own (kind, digest)
),

differing AS (
  SELECT own.kind, own.id, own.role FROM own LEFT JOIN presstime.kind k USING (kind)
  WHERE own.digest <> k.digest OR k.removed_at IS NOT NULL
     OR k.kind IS NULL AND EXISTS (SELECT FROM presstime.processes WHERE role IN ('leader', 'acting'))
  UNION ALL
  SELECT k.kind, p.id, p.role FROM presstime.kind k JOIN presstime.processes p USING (election)
  WHERE k.removed_at IS NULL AND p.role <> 'once' AND (p.process, k.kind) NOT IN (SELECT process, kind FROM own)
)

SELECT kind, string_agg(DISTINCT id, ', ' ORDER BY id) AS pollers, bool_or(role IN ('leader', 'acting')) AS at_work FROM differing GROUP BY kind;
GRANT SELECT ON presstime.differing_kinds TO PUBLIC;
COMMENT ON VIEW presstime.differing_kinds IS 'The kinds that the file of a live process defines differently from what is in force, or lacks, or adds.';

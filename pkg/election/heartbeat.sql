-- Writes this process's heartbeat, and takes, keeps or gives up the lead. Safe to send twice.
-- $1 the process, $2 its id, $3 role, $4 version, $5 election, $6 kinds, $7 their digests, $8 whether it is stale,
-- $9 whether it bids for the lead, $10 the processes ahead of it in etcd, $11 for how many seconds one of those may be silent,
-- $12 the lease in seconds, $13 whether it is still at work, $14 whether it may take the lead from another, $15 its rules that have stalled.
WITH beat AS (
  INSERT INTO presstime.heartbeat AS h (process, id, role, version, election, kinds, digests, stale, stalled, last_seen)
  SELECT $1, $2, $3, $4, $5, $6, $7, $8, $15, now()
  FROM set_config('synchronous_commit', 'off', true) -- a replica is alive also while a standby is away
  ON CONFLICT (process) DO UPDATE
  SET role = excluded.role, stale = excluded.stale, stalled = excluded.stalled, last_seen = excluded.last_seen,
      kinds = CASE WHEN h.kinds = excluded.kinds THEN h.kinds ELSE excluded.kinds END, -- a long list is then not written again
      digests = CASE WHEN h.digests = excluded.digests THEN h.digests ELSE excluded.digests END
  RETURNING 1
),

long_dead AS (
  DELETE FROM presstime.heartbeat WHERE process = ANY (ARRAY(
    SELECT process FROM presstime.heartbeat
    WHERE process <> $1 AND last_seen NOT BETWEEN now() - interval '1 hour' AND now() + interval '1 minute' FOR UPDATE SKIP LOCKED))
),

others AS MATERIALIZED (
  SELECT process, id, election, stale FROM presstime.processes WHERE process <> $1 AND role <> 'once'
),

-- A candidate that writes no heartbeat here works for another database.
standing AS MATERIALIZED (
  SELECT yields, $9 AND NOT yields AND NOT EXISTS (
           SELECT FROM presstime.heartbeat WHERE process = ANY ($10) AND last_seen > now() - make_interval(secs => $11)) AS eligible
  FROM (SELECT $8 AND EXISTS (SELECT FROM others WHERE election = $5 AND NOT stale) AS yields) own
),

-- After the beat, so that it waits for no lock while it holds this row.
taken AS (
  INSERT INTO presstime.leader AS l (election, process, renewed_at, until)
  SELECT $5, $1, now(), now() + make_interval(secs => $12) FROM beat, standing WHERE eligible
  ON CONFLICT (election) DO UPDATE SET process = excluded.process, renewed_at = excluded.renewed_at, until = excluded.until
  WHERE $14 OR l.process = $1 OR clock_timestamp() NOT BETWEEN l.renewed_at - interval '1 second' AND l.until -- the clock may have gone back
  RETURNING 1
),

released AS (
  DELETE FROM presstime.leader WHERE process = $1 AND NOT $13 AND NOT (SELECT eligible FROM standing)
)

-- This sees the rows as they were before the beat.
SELECT EXISTS (TABLE taken) AS leads, (SELECT yields FROM standing) AS yields,
       (SELECT date_part('epoch', until - clock_timestamp()) FROM presstime.leader WHERE election = $5 AND process <> $1) AS free_in,
       EXISTS (SELECT FROM others WHERE id = $2) AS has_twin, EXISTS (SELECT FROM others WHERE election = $5) AS has_peers,
       greatest((SELECT last_seen FROM presstime.heartbeat WHERE process = $1), (SELECT max(drained_at) FROM presstime.kind))
         > clock_timestamp() + interval '1 second' IS TRUE AS clock_went_back,
       md5(concat((SELECT string_agg(concat(kind, digest, election, removed_at IS NULL), ' ' ORDER BY kind) FROM presstime.kind),
                  (SELECT string_agg(process, ' ' ORDER BY process) FROM others),
                  (SELECT process FROM presstime.leader WHERE election = $5))) AS stamp

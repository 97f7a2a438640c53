CREATE TEMP TABLE probe AS SELECT snapshot, pg_temp.true_time(at) AS at FROM chaos.probe;
CREATE INDEX ON probe (at);
ANALYZE probe;

-- A commit is seen only once it is on disk, and on a synchronous standby. By this time it surely was.
CREATE FUNCTION pg_temp.seen(xid xid8, committed timestamptz) RETURNS timestamptz LANGUAGE sql
  RETURN coalesce((SELECT at FROM probe WHERE at > committed AND pg_visible_in_snapshot(xid, snapshot) ORDER BY at LIMIT 1), committed);

-- Only the three kinds that differ between the files have an edition.
CREATE TEMP TABLE change AS
SELECT seq, client, action, kind, pg_temp.true_time(began) AS began, committed, pg_temp.seen(xid, committed) AS seen,
       edition, lag(edition) OVER (PARTITION BY kind ORDER BY seq) AS edition_before
FROM chaos.change c CROSS JOIN pg_temp.committed(xid) committed
LEFT JOIN LATERAL (SELECT edition FROM jsonb_each_text(settings) JOIN chaos.setting ON hash = value WHERE action <> 'remove') s ON true;

-- A job may begin under an edition until the next can be seen, so these overlap a little.
CREATE TEMP TABLE in_force AS
SELECT kind, edition, tstzrange(committed, greatest(committed, lead(seen, 1, 'infinity') OVER (PARTITION BY kind ORDER BY seq)), '[]') AS during
FROM change WHERE kind IN ('deadline:bookings', 'schedule:latest', 'deliver:partner');
CREATE INDEX ON in_force (kind, edition);

-- Each return of an edition that a leader had replaced.
CREATE TEMP TABLE comeback AS
SELECT c.*, r.replaced
FROM change c, LATERAL (SELECT max(committed) FROM change
                        WHERE kind = c.kind AND seq < c.seq AND edition_before = c.edition AND client <> 'once') r (replaced)
WHERE r.replaced IS NOT NULL;

CREATE TEMP TABLE term AS
SELECT * FROM (SELECT client, tstzrange(committed, greatest(committed, lead(pg_temp.seen(xid, committed), 1, 'infinity') OVER (ORDER BY seq)), '[]') AS during
               FROM chaos.term, pg_temp.committed(xid) committed) t
WHERE client IS NOT NULL;

-- The times in which a replica had a heartbeat of the last three seconds.
CREATE TEMP TABLE live AS
SELECT coalesce(range_agg(tstzrange(least(pg_temp.seen(xid, committed), until), until)), '{}') AS during
FROM (SELECT xid, pg_temp.committed(xid) AS committed, pg_temp.true_time(at) + interval '3 seconds' AS until FROM chaos.beat WHERE client <> 'once') b;

-- Each file of a process: from when it was given, or had been read, until it was given the next.
CREATE TEMP TABLE file AS
SELECT client, edition, began, ended, tstzrange(began, next) AS given, tstzrange(least(ended, next), next) AS loaded
FROM (SELECT *, lead(began, 1, 'infinity') OVER (PARTITION BY client ORDER BY began) AS next FROM chaos.reading) r;

CREATE TEMP TABLE lease AS SELECT event_id, client, pg_temp.true_time(began) AS began, pg_temp.committed(xid) AS committed FROM chaos.lease;
CREATE INDEX ON lease (event_id);
ANALYZE change, in_force, term, file, lease;

-- Each job that shows its edition, with the transactions that may have claimed it. A request can be held up on its
-- way, so any earlier lease of its sender on its event counts.
CREATE TEMP TABLE marked_job AS
SELECT CASE what WHEN 'slot' THEN 'schedule:latest' ELSE 'deadline:bookings' END AS kind, coalesce(id::text, due::text) AS key, client, edition,
       committed AS done, multirange(tstzrange(least(pg_temp.true_time(began), committed), committed, '[]')) AS claimed
FROM audit WHERE edition IS NOT NULL
UNION ALL
SELECT 'deliver:partner', id, client, edition, at,
       (SELECT coalesce(range_agg(tstzrange(least(began, committed), committed, '[]')), '{}') FROM lease l
        WHERE l.event_id = split_part(r.id, '_', 2)::bigint AND l.client = r.client AND l.committed <= r.at)
FROM chaos.request r WHERE edition IS NOT NULL;

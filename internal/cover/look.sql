-- All that a standby's look costs. For each kind: is a job due, when did the first fall due since the last look ($1), and when will the next?
-- Jobs that have failed are left to the leader.
WITH queues (kind, due, fell_due, next) AS MATERIALIZED (
  {{- if .}}
  -- From the newest end of the queue, as parked rows and backlogs lie further back.
  SELECT 'publish', count(*) > 0, min(due_at) FILTER (WHERE due_at > $1),
         (SELECT presstime.instant(publish_time) FROM wm_news
          WHERE status IN (4, 8) AND coalesce(publish_time, '-infinity') > presstime.stored(now(), publish_time)
          ORDER BY coalesce(publish_time, '-infinity') LIMIT 1)
  FROM (SELECT presstime.instant(queue_time) AS due_at, retry_at FROM presstime.due_news ORDER BY queue_time DESC LIMIT 200) newest
  WHERE retry_at IS NULL
  UNION ALL
  SELECT 'takedown', count(*) > 0, min(due_at) FILTER (WHERE due_at > $1), (SELECT min(due_at) FROM presstime.takedown WHERE due_at > now())
  FROM (SELECT due_at, retry_at FROM presstime.due_takedowns ORDER BY due_at DESC LIMIT 200) newest
  WHERE retry_at IS NULL
  UNION ALL
  SELECT 'release', count(*) > 0, min(due_at) FILTER (WHERE due_at > $1), (SELECT min(due_at) FROM presstime.release WHERE state = 'open' AND due_at > now())
  FROM (SELECT due_at, retry_at FROM presstime.due_releases ORDER BY due_at DESC LIMIT 20) newest
  WHERE retry_at IS NULL
  UNION ALL
  {{- end}}
  -- A rule is as its last probe saw it. A probe that is overdue counts as a job, as the table may have new rows.
  SELECT kind, (d.due > 0 OR d.next_due_at <= now() OR k.next_poll_at < now()) IS TRUE,
         (SELECT min(at) FROM (VALUES (d.next_due_at), (k.next_poll_at)) times (at) WHERE at > $1 AND at <= now()),
         CASE WHEN d.next_due_at > now() THEN d.next_due_at END
  FROM presstime.deadline d JOIN presstime.kind k USING (kind)
  UNION ALL
  SELECT kind, next_slot <= now(), CASE WHEN next_slot > $1 AND next_slot <= now() THEN next_slot END, CASE WHEN next_slot > now() THEN next_slot END
  FROM presstime.schedule
),

locks AS MATERIALIZED (
  SELECT CASE WHEN EXISTS (SELECT FROM queues WHERE due) THEN presstime.held_locks() ELSE '{}' END AS held
),

-- A kind that the leader does not have was taken out of the configuration.
kinds AS (
  SELECT kind, due, fell_due, CASE WHEN next < now() + interval '1 minute' THEN next END AS next,
         presstime.run_lock(kind) = ANY (held) AS busy,
         CASE WHEN due THEN (SELECT max(done_at) FROM presstime.tally t WHERE t.kind = queues.kind AND done_at <= (SELECT clock_timestamp())) END AS done_at
  FROM queues JOIN presstime.kind USING (kind), locks
  WHERE NOT paused AND CASE WHEN due THEN kind NOT IN (SELECT kind FROM presstime.unattended_kinds WHERE others_at_work) ELSE true END
)

SELECT now(), coalesce(kind, '') AS kind, due IS TRUE AS due, busy IS TRUE AS busy, fell_due, next, done_at
FROM (SELECT) always LEFT JOIN kinds ON due OR busy OR next IS NOT NULL

{{define "last"}}timestamptz {{quote .Last}}{{end -}}
{{define "unlocked" -}}
(SELECT n.xmax <> '0' AND n.xmax IN (TABLE open_transactions) FROM wm_news n WHERE n.id = newest.id) IS NOT TRUE
{{- end -}}
-- All that a standby's look costs. For each kind: is a job due, when did the first fall due since the last look, and when will the next?
-- Jobs that have failed are left to the leader. A row whose xmax is an open transaction is locked, and nobody could do it.
SET LOCAL jit = off; -- compiling this can take seconds

WITH open_transactions AS MATERIALIZED (
  SELECT transactionid FROM pg_catalog.pg_locks WHERE locktype = 'transactionid' AND granted
),

leaders AS MATERIALIZED (
  SELECT election, last_seen, stalled COLLATE "C" AS stalled FROM presstime.leader JOIN presstime.heartbeat USING (election, process) WHERE NOT stale
),

queues (kind, waiting, partial, due, fell_due, next) AS MATERIALIZED (
  {{- if .HasArticles}}
  -- From the newest end of the queue, as parked rows and backlogs lie further back.
  SELECT 'publish', array_agg(id::bigint ORDER BY due_at, id) FILTER (WHERE waits), count(*) = 200,
         bool_or(waits), min(due_at) FILTER (WHERE waits AND due_at > {{template "last" .}}), (SELECT due_at FROM presstime.next_news())
  FROM (SELECT id, presstime.instant(queue_time) AS due_at, retry_at FROM presstime.due_news ORDER BY queue_time DESC LIMIT 200) newest,
       LATERAL (SELECT retry_at IS NULL AND {{template "unlocked"}} AS waits OFFSET 0) w -- once, and not wherever it is named
  UNION ALL
  SELECT 'takedown', NULL, false, count(*) > 0, min(due_at) FILTER (WHERE due_at > {{template "last" .}}), (SELECT due_at FROM presstime.next_takedown())
  FROM (SELECT news_id AS id, due_at, retry_at FROM presstime.due_takedowns ORDER BY due_at DESC LIMIT 200) newest
  WHERE retry_at IS NULL AND {{template "unlocked"}}
  UNION ALL
  SELECT 'release', NULL, false, count(*) > 0, min(due_at) FILTER (WHERE due_at > {{template "last" .}}), (SELECT due_at FROM presstime.next_release())
  FROM (SELECT due_at, retry_at FROM presstime.due_releases ORDER BY due_at DESC LIMIT 20) newest
  WHERE retry_at IS NULL
  UNION ALL
  {{- end}}
  -- A rule is as a poller last noted it. Idle polls write nothing: the leader's heartbeats vouch for them.
  -- A poll that is overdue counts as a job, as the table may have new rows.
  SELECT kind, NULL::bigint[], false,
         count(*) FILTER (WHERE at <= now()) > 0, min(at) FILTER (WHERE at > {{template "last" .}} AND at <= now()), min(at) FILTER (WHERE at > now() AND is_row)
  FROM presstime.deadline d JOIN presstime.kind k USING (kind) LEFT JOIN leaders l USING (election),
       LATERAL (VALUES (d.next_work_at, true),
                       (greatest(coalesce(d.next_poll_at, '-infinity'),
                                 l.last_seen + CASE WHEN kind = ANY (l.stalled) THEN interval '0' ELSE '1.05 seconds' END), false)) times (at, is_row)
  GROUP BY kind
  UNION ALL
  SELECT kind, NULL, false,
         next_slot <= now(), CASE WHEN next_slot > {{template "last" .}} AND next_slot <= now() THEN next_slot END, CASE WHEN next_slot > now() THEN next_slot END
  FROM presstime.schedule
),

locks AS MATERIALIZED (
  SELECT CASE WHEN EXISTS (SELECT FROM queues WHERE due) THEN presstime.held_locks() ELSE '{}' END AS held
),

kinds AS (
  SELECT kind, waiting, partial, due, fell_due, CASE WHEN next < now() + interval '1 minute' THEN next END AS next,
         presstime.run_lock(kind) = ANY (held) AS busy,
         CASE WHEN due THEN (SELECT max(done_at) FROM presstime.tally t WHERE t.kind = queues.kind AND done_at <= (SELECT clock_timestamp())) END AS done_at,
         CASE WHEN waiting IS NOT NULL THEN (SELECT min(done_at - max_lateness) FROM presstime.tally t
                                             WHERE t.kind = queues.kind AND done_at > greatest({{template "last" .}}, now() - interval '2 seconds')
                                               AND done_at <= (SELECT clock_timestamp())) END AS done_since
  FROM queues JOIN presstime.kind USING (kind), locks
  WHERE NOT paused
)

SELECT now(), coalesce(kind, '') AS kind, due IS TRUE AS due, busy IS TRUE AS busy, fell_due, next, done_at, waiting, partial IS TRUE AS partial, done_since
FROM (SELECT) always LEFT JOIN kinds ON due OR busy OR next IS NOT NULL

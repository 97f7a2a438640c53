-- What is due, and when will more be? The parts that this probe leaves out cost nothing.
WITH presstime_stale (key, row_version) AS MATERIALIZED (
  {{- if .DropStaleFailures}}
  SELECT presstime_key, presstime_now
  FROM (SELECT presstime_key, presstime_version,
               (SELECT {{.Relation}}.xmin FROM {{.Relation}}
                WHERE {{.HasKey "presstime_key"}} AND ({{.Where}})
                  AND CASE WHEN {{.Relation}}.xmin = presstime_version THEN {{template "placeholder" .}} END IS NOT TRUE
                  {{- if .Notifies}}
                  AND CASE WHEN {{.Relation}}.xmin = presstime_version THEN true ELSE ({{template "overdue" .}}) END AND {{template "not_notified" .}} IS NOT FALSE
                  {{- end}}
                ORDER BY {{.Relation}}.xmin = presstime_version DESC LIMIT 1) AS presstime_now
        FROM (SELECT key COLLATE "default" AS presstime_key, row_version AS presstime_version
              FROM presstime.failure WHERE kind = {{quote .Kind}} OFFSET 0) presstime_failed OFFSET 0) compared
  WHERE presstime_now IS DISTINCT FROM presstime_version
  {{- else}}
  SELECT NULL::text, NULL::xid WHERE false
  {{- end}}
),

-- A row that was edited starts afresh. A reminder keeps its record and is retried, as the window may have passed it.
presstime_dropped AS (
  {{- if .DropStaleFailures}}
  DELETE FROM presstime.failure
  WHERE kind = {{quote .Kind}} AND key = ANY (ARRAY(SELECT key FROM presstime_stale{{if .Notifies}} WHERE row_version IS NULL{{end}}))
  {{- else}}
  SELECT WHERE false
  {{- end}}
),
{{- if and .Notifies .DropStaleFailures}}

presstime_renewed AS (
  UPDATE presstime.failure f SET row_version = s.row_version, attempts = 0, next_attempt_at = now()
  FROM presstime_stale s WHERE f.kind = {{quote .Kind}} AND f.key = s.key AND s.row_version IS NOT NULL
),
{{- end}}

-- A record outlasts its window by longer than any batch takes.
presstime_pruned AS (
  {{- if and .Notifies .Whole}}
  DELETE FROM presstime.notified WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM presstime.notified WHERE kind = {{quote .Kind}} AND due_at < {{.NotifiedUntil}} AND due_at < {{.WindowClock}} - {{interval .RecordsKept}}
    ORDER BY due_at LIMIT {{.MostPruned}}))
  RETURNING 1
  {{- else}}
  SELECT WHERE false
  {{- end}}
),
{{- if and .Scan .IsText}}

presstime_matching (shown_key, title, at, typed, waiting) AS MATERIALIZED (
  SELECT {{.Shown}}, {{template "instant" .}}, {{template "due" .}}::text,
         {{if .Notifies}}{{template "in_window" .}} AND {{template "not_notified" .}}{{else}}true{{end}}
  FROM {{.Relation}} WHERE {{template "matches" .}} AND {{template "no_pending_failure" .}}
),
{{- end}}

presstime_listed (shown_key, title, due_at, key) AS (
  {{- if not .Scan}}
  -- It reads no row, but fails as a scan would if a column has gone.
  SELECT {{.Shown}}, {{template "instant" .}}, NULL::text FROM {{.Relation}} WHERE false
  {{- else if .IsText}}
  SELECT shown_key, title, at, NULL::text FROM presstime_matching WHERE at > now() ORDER BY at, shown_key LIMIT 200
  {{- else}}
  SELECT {{.Shown}}, {{template "instant" .}}, {{.KeyText}} {{template "upcoming" .}}
  ORDER BY {{template "due" .}} LIMIT {{if .Whole}}200{{else}}20{{end}}
  {{- end}}
),

presstime_next AS (
  TABLE presstime_listed
  {{- if and .Scan .Months (not .IsText)}}
  -- With months, a greater due can fall due sooner: 31 August at 09:00 comes before 28 August at 10:00, six months on.
  UNION
  SELECT {{.Shown}}, {{template "instant" .}}, {{.KeyText}} {{template "upcoming" .}}
    AND {{template "due" .}} <= (SELECT {{.LastDueAt "(max(due_at) - interval '1 microsecond')"}} FROM presstime_listed)
  ORDER BY due_at LIMIT {{if .Whole}}200{{else}}20{{end}}
  {{- end}}
),

presstime_soon (keys, waits) AS (
  SELECT array_agg(coalesce(key, '') COLLATE "default"), array_agg(date_part('epoch', due_at - clock_timestamp()))
  FROM (SELECT key, due_at FROM presstime_next WHERE due_at < now() + interval '2 days' ORDER BY due_at LIMIT 20) soonest
),

-- Counting stops at 100,000 rows; beyond that, the planner's guess is the estimate.
presstime_found (due, first, oldest, scheduled) AS (
  {{- if not .Scan}}
  SELECT 0::bigint, NULL::text, NULL::timestamptz, NULL::bigint
  {{- else if .IsText}}
  SELECT count(*) FILTER (WHERE (at <= now()) IS NOT FALSE), NULL::text, min(at) FILTER (WHERE at <= now()), count(*) FILTER (WHERE at > now())
  FROM presstime_matching
  WHERE waiting AND CASE WHEN at IS NULL THEN presstime.unreadable_due('', typed) IS NOT NULL ELSE true END
  {{- else}}
  SELECT count(*), min({{template "due" .}})::text, min({{template "instant" .}}),
         {{- if .Count}}
         (SELECT greatest(count(*), CASE WHEN count(*) > 100000 THEN presstime.estimate_rows({{quote .UpcomingSQL}}) END)
          FROM (SELECT {{template "upcoming" .}} ORDER BY {{template "due" .}} LIMIT 100001) capped)
         {{- else}} NULL::bigint{{end}}
  FROM {{.Relation}}
  WHERE {{template "claimable" .}}
    {{- if .Since}}
    AND {{template "due" .}} > {{.AllDueAt (printf "%s::timestamptz" (quote (.Since.UTC.Format "2006-01-02 15:04:05.999999Z")))}}
    {{- end}}
  {{- end}}
),
{{- if .Scan}}

-- A list that has not changed is not written again.
presstime_counted AS (
  UPDATE presstime.deadline d
  SET (due, oldest_due_at, next_due_at, scheduled, notified_until) = (fresh.due, fresh.oldest, fresh.next, fresh.scheduled, fresh.notified_until),
      upcoming = CASE WHEN fresh.upcoming <> d.upcoming THEN fresh.upcoming ELSE d.upcoming END
  FROM (SELECT d.kind, (SELECT min(due_at) FROM presstime_next) AS next, coalesce(f.scheduled, d.scheduled) AS scheduled,
               {{- if .Whole}}
               f.due, CASE WHEN f.due > 0 THEN greatest(f.oldest, k.drained_at) END AS oldest,
               (SELECT coalesce(jsonb_agg(jsonb_build_object('key', shown_key, 'title', title, 'due_at', due_at)), '[]') FROM presstime_next) AS upcoming,
               {{- else}}
               greatest(d.due, f.due) AS due, least(d.oldest_due_at, f.oldest) AS oldest, NULL::jsonb AS upcoming,
               {{- end}}
               {{- if and .Notifies .Whole}}
               greatest(d.notified_until, least({{.WindowClock}} - {{interval .MaxAge}}, f.oldest - interval '1 microsecond')) AS notified_until
               {{- else}}
               d.notified_until
               {{- end}}
        FROM presstime.deadline d JOIN presstime.kind k USING (kind), presstime_found f
        WHERE d.kind = {{quote .Kind}} OFFSET 0) fresh
  WHERE d.kind = fresh.kind
    AND ((d.due, d.oldest_due_at, d.next_due_at, d.scheduled, d.notified_until)
         IS DISTINCT FROM (fresh.due, fresh.oldest, fresh.next, fresh.scheduled, fresh.notified_until) OR fresh.upcoming <> d.upcoming)
),
{{- if .Whole}}

presstime_drained AS (
  UPDATE presstime.kind
  SET drained_at = CASE WHEN (SELECT due = 0 FROM presstime_found) THEN now() ELSE drained_at END,
      next_poll_at = now() + {{interval .NextWithin}}, rests_until = {{if .IsText}}clock_timestamp() + {{interval .Rest}}{{else}}NULL{{end}}
  WHERE kind = (SELECT kind FROM presstime.kind WHERE kind = {{quote .Kind}} AND NOT paused FOR NO KEY UPDATE SKIP LOCKED)
),
{{- end}}
{{- end}}

presstime_retries AS NOT MATERIALIZED (
  SELECT key, next_attempt_at FROM presstime.failure WHERE kind = {{quote .Kind}} AND next_attempt_at IS NOT NULL
)

SELECT now(), NOT ({{template "may_work" .}}), {{template "has_failures" .}}, (SELECT count(*) FROM presstime_stale),
       ARRAY(SELECT key COLLATE "default" FROM presstime_retries WHERE next_attempt_at <= now() ORDER BY next_attempt_at LIMIT {{.Limit}}),
       (SELECT date_part('epoch', min(next_attempt_at) - clock_timestamp()) FROM presstime_retries WHERE next_attempt_at > now()),
       due, coalesce(first, ''), keys, waits, (SELECT count(*) FROM presstime_pruned),
       {{if .FindPlaceholders}}{{template "has_placeholders" .}}{{else}}false{{end}}
FROM presstime_found, presstime_soon
WHERE presstime.require_visible({{quoteAll .Commands}}, {{quote .Relation}}::regclass) -- or a hidden row would lose its failure, and never be due

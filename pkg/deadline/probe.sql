-- What is due, and when will more be? The parts that this probe leaves out cost nothing.
WITH presstime_dropped AS (
  {{- if .DropStaleFailures}}
  DELETE FROM presstime.failure
  WHERE kind = {{quote .Kind}} AND key = ANY (ARRAY(
    SELECT presstime_key
    FROM (SELECT key COLLATE "default" AS presstime_key, row_version AS presstime_version
          FROM presstime.failure WHERE kind = {{quote .Kind}} OFFSET 0) presstime_f
    WHERE (SELECT {{.Relation}}.xmin FROM {{.Relation}}
           WHERE {{template "key" .}} = presstime_key::{{.KeyType}} AND ({{.Where}})) IS DISTINCT FROM presstime_version))
  RETURNING key
  {{- else}}
  SELECT NULL::text AS key WHERE false
  {{- end}}
),

presstime_found (due, first, oldest, next, scheduled) AS (
  {{- if not .Scan}}
  SELECT 0::bigint, NULL::text, NULL::timestamptz, NULL::timestamptz, NULL::bigint
  {{- else if .IsText}}
  SELECT count(*) FILTER (WHERE (at <= now()) IS NOT FALSE), NULL::text, min(at) FILTER (WHERE at <= now()),
         min(at) FILTER (WHERE at > now()), count(*) FILTER (WHERE at > now())
  FROM (SELECT {{template "instant" .}} AS at, {{template "due" .}}::text AS typed FROM {{.Relation}}
        WHERE {{template "matches" .}} AND {{template "no_pending_failure" .}} OFFSET 0) matching
  WHERE CASE WHEN at IS NULL THEN presstime.unreadable_due('', typed) IS NOT NULL ELSE true END
  {{- else}}
  SELECT count(*), min({{template "due" .}})::text, min({{template "instant" .}}),
         (SELECT {{template "instant" .}} {{template "upcoming" .}} ORDER BY {{template "due" .}} LIMIT 1),
         {{if .Count}}(SELECT count(*) {{template "upcoming" .}}){{else}}NULL::bigint{{end}}
  FROM {{.Relation}}
  WHERE {{template "claimable" .}}
    {{- if .Since}}
    AND {{template "due" .}} > {{.LastDueAt (printf "%s::timestamptz" (quote (.Since.UTC.Format "2006-01-02 15:04:05.999999Z")))}}
    {{- end}}
  {{- end}}
),
{{- if .Scan}}

presstime_counted AS (
  UPDATE presstime.deadline d SET (due, oldest_due_at, next_due_at, scheduled) = (fresh.due, fresh.oldest, fresh.next, fresh.scheduled)
  FROM (SELECT d.kind, f.next, coalesce(f.scheduled, d.scheduled) AS scheduled,
               {{- if .Since}}
               greatest(d.due, f.due) AS due, least(d.oldest_due_at, f.oldest) AS oldest
               {{- else}}
               f.due, CASE WHEN f.due > 0 THEN greatest(nullif(f.oldest, '-infinity'), k.drained_at) END AS oldest
               {{- end}}
        FROM presstime.deadline d JOIN presstime.kind k USING (kind), presstime_found f
        WHERE d.kind = {{quote .Kind}}) fresh
  WHERE d.kind = fresh.kind
    AND (d.due, d.oldest_due_at, d.next_due_at, d.scheduled) IS DISTINCT FROM (fresh.due, fresh.oldest, fresh.next, fresh.scheduled)
),
{{- if not .Since}}

presstime_drained AS (
  UPDATE presstime.kind SET drained_at = now()
  WHERE kind = (SELECT kind FROM presstime.kind
                WHERE kind = {{quote .Kind}} AND NOT paused AND (SELECT due = 0 FROM presstime_found)
                FOR NO KEY UPDATE SKIP LOCKED)
),
{{- end}}
{{- end}}

presstime_retries AS NOT MATERIALIZED (
  SELECT key, next_attempt_at FROM presstime.failure WHERE kind = {{quote .Kind}} AND next_attempt_at IS NOT NULL
)

SELECT now(), presstime.paused({{quote .Kind}}), {{template "has_failures" .}}, (SELECT count(*) FROM presstime_dropped),
       ARRAY(SELECT key COLLATE "default" FROM presstime_retries WHERE next_attempt_at <= now() ORDER BY next_attempt_at LIMIT {{.Limit}}),
       (SELECT date_part('epoch', min(next_attempt_at) - clock_timestamp()) FROM presstime_retries WHERE next_attempt_at > now()),
       due, coalesce(first, ''),
       CASE WHEN next < now() + interval '2 days' THEN date_part('epoch', next - clock_timestamp()) END
FROM presstime_found
WHERE presstime.require_visible('{SELECT, UPDATE}', {{quote .Relation}}::regclass) -- or a hidden row would lose its failure, and never be due

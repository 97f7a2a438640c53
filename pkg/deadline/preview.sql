{{- /* The rows that a pass would claim by .Until. Unreadable text is due at now(). */}}
{{- define "claimable"}}
  (SELECT {{.Shown}}, due, {{if .IsText}}nullif(due, now()){{else}}{{.DueAt "due"}}{{end}} AS due_at,
          {{- if .MaxAge}}
          {{.DueAt "due"}} < {{.AgeClock}} - {{interval .MaxAge}} AND (
            SELECT released {{.FailureOf "matching.key" "matching.version"}}) IS NOT TRUE
          {{- else}} false{{end}} AS too_old
   FROM {{template "rows" .}} WHERE {{template "waiting" .}} AND {{.IsDueBy "due" .Until}}) claimable
{{- end}}

{{- define "preview"}}
SET LOCAL statement_timeout = 0;
SELECT count(due_at) FILTER (WHERE NOT too_old) AS due, count(*) FILTER (WHERE too_old) AS too_old, count(*) - count(due_at) AS unreadable,
       presstime.is_paused({{quote .Kind}}) AS paused,
       EXISTS (SELECT FROM presstime.deadline d JOIN presstime.kind k USING (kind)
               WHERE kind = {{quote .Kind}} AND d.digest = {{quote .RowDigest}} AND NOT k.guard_due AND k.removed_at IS NULL) AS counted
FROM {{template "claimable" .}}
{{- end}}

{{- define "ahead"}}
SELECT coalesce(key, '') AS key, coalesce(title, '') AS title, presstime.finite(due_at) AS due_at
FROM {{template "claimable" .}} WHERE due_at IS NOT NULL AND NOT too_old ORDER BY claimable.{{if .Months}}due_at{{else}}due{{end}} LIMIT {{.Limit}}
{{- end}}

{{- /* The table is counted only as far as it takes to tell. */}}
{{- define "guard"}}
SELECT due, first, last, (SELECT count(*) FROM (SELECT FROM {{.Relation}} LIMIT 2 * presstime_due.due) some_rows) AS rows
FROM (SELECT count(due_at), min(due_at), max(due_at) FROM {{template "claimable" .}} WHERE NOT too_old) presstime_due (due, first, last)
{{- end}}

{{- /* What the table says of one row. Only a row that matches is sure to have a due that can be evaluated. */}}
{{- define "locate"}}
SELECT presstime.short_key(key) AS key, matches, ({{.IsPlaceholder "due"}}) IS TRUE AS placeholder,
       CASE WHEN due_at < '10000-01-01' THEN presstime.finite(due_at) END AS due_at,
       {{- if .Notifies}}
       presstime.has_fired({{quote .Kind}}, due_at, key) AS notified, (due_at > {{.NotifiedUntil}}) IS NOT FALSE AS in_window,
       {{- else}}
       false AS notified, true AS in_window,
       {{- end}}
       CASE WHEN due_at <= now() THEN NOT EXISTS (SELECT FROM {{.Relation}} WHERE {{.HasKey (quote .Sought)}} {{.Lock}}) ELSE false END AS locked
FROM (SELECT {{.KeyText}} AS key, ({{.Where}}) IS TRUE AS matches, CASE WHEN ({{.Where}}) THEN {{.DueValue}} END AS due
      FROM {{.Relation}} WHERE {{.HasKey (quote .Sought)}} OFFSET 0) sought,
     LATERAL (SELECT CASE WHEN {{.HasTime "due"}} THEN {{.DueAt "due"}} END AS due_at) timed
{{- end}}

{{- /* Placeholders, and a number that would be a likely time in the other unit. */}}
{{- define "values"}}
SELECT {{template "has_placeholders" .}} AS placeholders,
       {{- if .PerSecond}}
       EXISTS (SELECT FROM {{template "rows" .}} WHERE due BETWEEN {{if eq .PerSecond 1}}100000000000 AND 10000000000000{{else}}1 AND 10000000000{{end}})
       {{- else}} false{{end}} AS other_unit
{{- end -}}

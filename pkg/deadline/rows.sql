{{- /* What the statements of a rule share. They run in the rule's zone. The table keeps its own name,
so that the rule's SQL may use it, and names of ours that could hide one of the rule's start with presstime_. */ -}}

{{- define "key"}}{{.Relation}}.{{.KeyColumn}}{{end}}
{{- define "due"}}{{.Relation}}.{{.DueColumn}}{{end}}

{{- /* When a row falls due. */}}
{{- define "instant"}}
  {{- if .IsText}}presstime.read_due({{template "due" .}}::text, {{interval .After}})
  {{- else if .IsDate}}({{template "due" .}} + 1 + {{interval .After}})::timestamptz
  {{- else}}({{template "due" .}}::timestamptz + {{interval .After}})
  {{- end}}
{{- end}}

{{- define "matches"}}({{.Where}}) AND {{template "key" .}} IS NOT NULL{{end}}

{{- define "unreadable"}}presstime.unreadable_due({{quote .Due}}, {{template "due" .}}::text){{end}}

{{- define "has_failures"}}(SELECT EXISTS (SELECT FROM presstime.failure WHERE kind = {{quote .Kind}})){{end}}

{{- /* The row's failure, as presstime_f, unless the row has been edited since. */}}
{{- define "failure"}}
  FROM presstime.failure presstime_f
  WHERE presstime_f.kind = {{quote .Kind}} AND presstime_f.key = {{template "key" .}}::text COLLATE "C"
    AND presstime_f.row_version = {{.Relation}}.xmin
{{- end}}

{{- define "overdue"}}
  {{- if .IsText}}coalesce({{template "instant" .}} <= now(), {{template "unreadable" .}} IS NOT NULL)
  {{- else}}{{template "due" .}} <= {{.LastDueAt "now()"}} AND {{template "instant" .}} <= now()
  {{- end}}
{{- end}}

{{- /* A row that has failed comes back by its key, once its next attempt is due. */}}
{{- define "no_pending_failure"}}
  (NOT {{template "has_failures" .}} OR
   (SELECT {{if .Retrying}}(presstime_f.next_attempt_at <= now()) IS NOT TRUE{{else}}true{{end}} {{template "failure" .}}) IS NOT TRUE)
{{- end}}

{{- define "claimable"}}{{template "matches" .}} AND {{template "overdue" .}} AND {{template "no_pending_failure" .}}{{end}}

{{- define "upcoming"}}
  FROM {{.Relation}}
  WHERE {{template "matches" .}} AND {{template "due" .}} > {{.LastDueAt "now()"}} AND {{template "due" .}} < '10000-01-01'
{{- end}}

{{- /* The columns of presstime.claim. Text does not sort by time, so it is drained in the order of the key. */}}
{{- define "batch"}}
  {{- $order := .DueColumn}}{{$type := .DueType}}{{if .IsText}}{{$order = .KeyColumn}}{{$type = .KeyType}}{{end}}
  SELECT {{template "key" .}}::text AS presstime_key,
         {{.Relation}}.xmin AS presstime_version,
         {{template "instant" .}} AS presstime_due_at,
         coalesce(CASE WHEN {{template "has_failures" .}} THEN (SELECT presstime_f.due_at {{template "failure" .}}) END,
                  greatest(nullif(coalesce({{template "instant" .}}, now()), '-infinity'),
                           (SELECT least(drained_at, now()) FROM presstime.kind WHERE kind = {{quote .Kind}} AND drained_at IS NOT NULL)),
                  now()) AS presstime_late_from,
         {{if .IsText}}CASE WHEN {{template "instant" .}} IS NULL THEN {{template "unreadable" .}} END{{else}}NULL::text{{end}} AS presstime_problem,
         {{.Relation}}.{{$order}}::text AS presstime_cursor
  FROM {{.Relation}}
  WHERE {{template "claimable" .}} AND (SELECT NOT presstime.paused({{quote .Kind}}))
  {{- if .Keys}}
    AND {{.HasKeyIn (quoteAll .Keys)}}
  {{- else}}
    {{- if .From.Value}} AND {{.Relation}}.{{$order}} >= {{quote .From.Value}}::{{$type}}{{end}}
  {{- /* To find a few rows by the key's index, the whole table would be read. coalesce rules that index out. */}}
  ORDER BY {{if and .IsText .Few}}coalesce({{template "key" .}}){{else}}{{.Relation}}.{{$order}}{{end}}
  LIMIT {{.Limit}}
  {{- end}}
{{- end -}}

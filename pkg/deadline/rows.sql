{{- /* What the statements of a rule share. They run in the rule's zone. The table keeps its own name,
so that the rule's SQL may use it, and names of ours that could hide one of the rule's start with presstime_. */ -}}

{{- define "may_work"}}presstime.may_work({{quote .Kind}}, {{quote .Digest}}){{if .OnlyEmits}} AND presstime.wanted({{quote .Event}}){{end}}{{end}}

{{- define "has_failures"}}(SELECT EXISTS (SELECT FROM presstime.failure WHERE kind = {{quote .Kind}})){{end}}

{{- /* The row's failure, as presstime_f, unless the row has been edited since. */}}
{{- define "failure"}}
  FROM presstime.failure presstime_f
  WHERE presstime_f.kind = {{quote .Kind}} AND presstime_f.key = {{.KeyText}} COLLATE "C"
    AND presstime_f.row_version = {{.Relation}}.xmin
{{- end}}

{{- define "due"}}
  {{- if .Unreadable}}(CASE WHEN ({{.Where}}) AND {{.KeyText}} <> ALL ({{quoteAll .Unreadable}}::text[]) THEN {{.DueValue}} END)
  {{- else if .SkipsUnreadable}}
  (CASE WHEN ({{.Where}}) AND ({{.KeyText}} COLLATE "C" NOT IN (SELECT key FROM presstime.failure WHERE kind = {{quote .Kind}})
                               OR (SELECT presstime_f.next_attempt_at IS NULL {{template "failure" .}}) IS NOT TRUE)
        THEN {{.DueValue}} END)
  {{- else}}{{.DueValue}}
  {{- end}}
{{- end}}

{{- /* A value before 1971 is a placeholder or a wrong unit, and is never due. NOT of this bounds a scan of the index. */}}
{{- define "placeholder"}}
  {{- if .IsText}}(presstime.read_due({{template "due" .}}::text) = '-infinity')
  {{- else}}({{template "due" .}} < {{.FirstDue}})
  {{- end}}
{{- end}}

{{- define "has_placeholders"}}
  EXISTS (SELECT FROM (SELECT FROM {{.Relation}} WHERE {{template "matches" .}} AND {{template "placeholder" .}}
                       {{if not .IsText}}ORDER BY {{template "due" .}}{{end}} LIMIT 1) presstime_first)
{{- end}}

{{- /* When a row falls due; NULL for a placeholder. */}}
{{- define "instant"}}
  {{- if .IsText}}nullif(presstime.read_due({{template "due" .}}::text, {{.AfterSQL}}), '-infinity')
  {{- else}}(CASE WHEN NOT {{template "placeholder" .}} THEN
    {{- if .IsDate}} ({{template "due" .}} + {{.AfterSQL}} + interval '1 day')::timestamptz
    {{- else if .PerSecond}} presstime.from_epoch({{template "due" .}}::numeric / {{.PerSecond}}, {{.AfterSQL}})
    {{- else}} {{template "due" .}}::timestamptz + {{.AfterSQL}}
    {{- end}} END)
  {{- end}}
{{- end}}

{{- define "matches"}}({{.Where}}) AND {{.HasWholeKey}}{{end}}

{{- define "unreadable"}}presstime.unreadable_due({{quote .Due}}, {{template "due" .}}::text){{end}}

{{- /* Whether it is due by .Until. */}}
{{- define "overdue"}}
  {{- if .IsText}}coalesce({{template "instant" .}} <= {{.Until}}, {{template "unreadable" .}} IS NOT NULL)
  {{- else}}NOT {{template "placeholder" .}} AND {{template "due" .}} <= {{.LastDueAt .Until}} AND {{template "instant" .}} <= {{.Until}}
  {{- end}}
{{- end}}

{{- /* A row that has failed comes back by its key, once its next attempt is due. */}}
{{- define "no_pending_failure"}}
  (NOT {{template "has_failures" .}} OR
   (SELECT {{if .Retrying}}(presstime_f.next_attempt_at <= now()) IS NOT TRUE{{else}}true{{end}} {{template "failure" .}}) IS NOT TRUE)
{{- end}}

{{- /* A row that sorts after every record needs no lookup. */}}
{{- define "not_notified"}}
  ((({{template "instant" .}}, {{.KeyText}} COLLATE "C") >
    (SELECT due_at, key FROM presstime.notified WHERE kind = {{quote .Kind}} ORDER BY due_at DESC, key DESC LIMIT 1)) IS NOT FALSE OR
   (SELECT true FROM presstime.notified presstime_n (presstime_kind, presstime_at, presstime_of)
    WHERE presstime_kind = {{quote .Kind}} AND presstime_at = {{template "instant" .}} AND presstime_of = {{.KeyText}} COLLATE "C") IS NULL)
{{- end}}

{{- define "in_window"}}
  {{- if .IsText}}({{template "instant" .}} > {{.NotifiedUntil}}) IS NOT FALSE
  {{- else}}{{template "due" .}} > {{.AllDueAt (printf "(%s - %s)" .NotifiedUntil (interval .Slack))}} AND {{template "instant" .}} > {{.NotifiedUntil}}
  {{- end}}
{{- end}}

{{- /* Rows that are named by their keys are found by those alone. They may have left a reminder's window while they failed,
and presstime.expire drops those that have fired. */}}
{{- define "claimable"}}{{template "matches" .}}
  AND {{if .Keys}}({{template "overdue" .}}) IS TRUE AND {{.HasKeyIn (quoteAll .Keys)}}{{else}}{{template "overdue" .}}{{end}}
  AND {{template "no_pending_failure" .}}
  {{- if not .Notifies}}
  {{- else if .Keys}} AND (({{template "instant" .}} > {{.NotifiedUntil}}) IS NOT FALSE OR (SELECT true {{template "failure" .}}))
  {{- else}} AND {{template "in_window" .}} AND {{template "not_notified" .}}
  {{- end}}
{{- end}}

{{- define "too_old"}}
  {{- if .MaxAge}}({{template "instant" .}} < {{if .Notifies}}{{.WindowClock}}{{else}}now(){{end}} - {{interval .MaxAge}} AND (SELECT presstime_f.released {{template "failure" .}}) IS NOT TRUE)
  {{- else}}false
  {{- end}}
{{- end}}

{{- define "upcoming"}}
  FROM {{.Relation}}
  WHERE {{template "matches" .}} AND NOT {{template "placeholder" .}} AND {{template "due" .}} > {{.AllDueAt "now()"}} AND {{template "due" .}} < {{.Never}}
  {{- if .Months}} AND ({{template "due" .}} > {{.LastDueAt "now()"}} OR {{template "instant" .}} > now()){{end}}
{{- end}}

{{- /* Text does not sort by time, so it is drained in the order of the key.
Reminders that have fired stay in the index, so those of one instant go in the order of their records, and the cursor passes them. */}}
{{- define "cursor"}}{{if .IsText}}{{.KeyText}}{{else}}{{template "due" .}}::text{{end}}{{end}}
{{- define "from_cursor"}}
  {{- if not .From.Value}}
  {{- else if .IsText}} AND ({{.KeyColumns}}) >= ({{.KeyValues (quote .From.Value)}})
  {{- else}} AND {{template "due" .}} >= {{quote .From.Value}}::{{.DueType}}
    {{- if .From.Key}} AND ({{template "due" .}} > {{quote .From.Value}}::{{.DueType}} OR {{.KeyText}} COLLATE "C" > {{quote .From.Key}}){{end}}
  {{- end}}
  {{- /* To find a few rows by the key's index, the whole table would be read. Ordering by the key as text rules that index out. */}}
  ORDER BY {{if not .IsText}}{{template "due" .}}{{if .Notifies}}, {{.KeyText}} COLLATE "C"{{end}}{{else if .Few}}{{.KeyText}} || ''{{else}}{{.KeyColumns}}{{end}}
  LIMIT {{.Limit}}
{{- end}}

{{- /* The columns of presstime.claim. */}}
{{- define "batch"}}
  SELECT {{.KeyText}} AS presstime_key,
         {{.Relation}}.xmin AS presstime_version,
         {{template "instant" .}} AS presstime_due_at,
         coalesce(CASE WHEN {{template "has_failures" .}} THEN (SELECT presstime_f.due_at {{template "failure" .}}) END,
                  greatest(coalesce({{template "instant" .}}, now()),
                           (SELECT least(drained_at, now()) FROM presstime.kind WHERE kind = {{quote .Kind}} AND drained_at IS NOT NULL))) AS presstime_late_from,
         CASE {{if .IsText}}WHEN {{template "instant" .}} IS NULL THEN {{template "unreadable" .}}{{end}}
              WHEN {{template "too_old" .}} THEN {{quote .TooOld}}::text END AS presstime_problem,
         {{if .Keys}}''{{else}}{{template "cursor" .}}{{end}}::text AS presstime_cursor
  FROM {{.Relation}}
  WHERE {{template "claimable" .}} AND (SELECT {{template "may_work" .}})
  {{- if not .Keys}}{{template "from_cursor" .}}{{end}}
{{- end -}}

{{/* The rows that can be published now, in the order of the index wm_news_presstime_due.
     The zoneless form of now() serves the index; instant() keeps a row whose wall-clock time
     occurs twice from going out at the first. A row that has failed, and not been edited since,
     is left to the retry task. That is a subquery, not a join, so that it is always one index
     probe whatever the statistics say. */}}
{{define "claimable" -}}
n.status IN (4, 8)
    AND coalesce(n.publish_time, '-infinity') <= presstime.stored(now(), n.publish_time)
    AND coalesce(presstime.instant(n.publish_time), '-infinity') <= now()
    AND CASE WHEN {{template "any_failed"}} THEN
          (SELECT f.row_version = n.xmin{{if .Retries}} AND coalesce(f.next_attempt_at, 'infinity') > now(){{end}}
           FROM presstime.failure f WHERE f.kind = 'publish' AND f.key = n.id::text) END IS NOT TRUE
    AND (SELECT NOT presstime.paused('publish'))
{{- end}}

{{/* Asked once, not for each row. While it is false, no row needs a probe of its own. Unlike
     EXISTS, min() does not tempt the planner to read through the failures of other kinds. */}}
{{define "any_failed" -}}
(SELECT min(key) IS NOT NULL FROM presstime.failure WHERE kind = 'publish')
{{- end}}

{{/* A lock yields the newest version of a row, while other tables are read as they were when the
     statement began. So a version that the statement cannot see is left to the next batch, like a
     locked row: its author or its is_down may have changed with it. */}}
{{define "batch" -}}
FROM wm_news n
  WHERE {{template "claimable" .}}
    AND (SELECT true FROM wm_news seen WHERE seen.ctid = n.ctid AND seen.tableoid = n.tableoid)
    {{- if .Only}}
    AND n.id = ANY ({{quoteAll .Only}}::bigint[])
    {{- else}}
    AND (coalesce(n.publish_time, '-infinity'), n.id) >= ({{quote .From.Time}}, '{{.From.ID}}'::bigint)
    {{- end}}
  ORDER BY coalesce(n.publish_time, '-infinity'), n.id
  LIMIT {{.BatchSize}}
{{- end}}

{{/* When the lateness of a row counts from. */}}
{{define "due_at" -}}
coalesce(CASE WHEN {{template "any_failed"}} THEN
                     (SELECT f.due_at FROM presstime.failure f
                      WHERE f.kind = 'publish' AND f.key = n.id::text AND f.row_version = n.xmin) END,
                   greatest(nullif(presstime.instant(n.publish_time), '-infinity'),
                            CASE WHEN n.publish_time IS NULL THEN least({{template "since"}}, now()) END,
                            (SELECT greatest(drained_at, nullif({{quote .Drained}}, '')::timestamptz)
                             FROM presstime.kind WHERE kind = 'publish')),
                   now())
{{- end}}

{{define "incomplete" -}}
(presstime.layout() <> 'wm' AND (NOT EXISTS (SELECT FROM presstime.byline WHERE user_id = n.user_id OFFSET 0)
                                 OR NOT EXISTS (SELECT FROM presstime.news_channel WHERE id = n.channel_id OFFSET 0)))
{{- end}}

{{/* What the age of a row counts from. A correction of an old article is as old as its submission. */}}
{{define "since" -}}
coalesce(greatest(n.publish_time, CASE WHEN n.article_id <> 0 THEN n.submited_time END), n.submited_time, n.created_time, now())
{{- end}}

{{define "too_old" -}}
{{if .MaxAge}}{{template "since"}} < now() - {{interval .MaxAge}}
           AND (SELECT released FROM presstime.failure WHERE kind = 'publish' AND key = n.id::text) IS NOT TRUE
{{- else}}false{{end}}
{{- end}}

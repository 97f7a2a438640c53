{{/* The takedowns t that may be done now. An edit of the news voids its failure. */}}
{{define "due" -}}
  t.due_at <= now() AND NOT (SELECT presstime.paused('takedown'))
  AND (SELECT coalesce(f.next_attempt_at, 'infinity') > now() AND f.row_version = (SELECT xmin FROM wm_news WHERE id = t.news_id)
       FROM presstime.failure f WHERE f.kind = 'takedown' AND f.key = t.news_id::text) IS NOT TRUE
{{- end}}

{{/* The next batch, locked together with its news n. A row that someone holds is passed over. */}}
{{define "batch" -}}
  FROM presstime.takedown t JOIN wm_news n ON n.id = t.news_id
  WHERE {{template "due"}}{{if .Only}} AND t.news_id = ANY ({{quoteAll .Only}}::bigint[]){{end}}
  ORDER BY t.due_at, t.news_id
  LIMIT 200
  FOR UPDATE OF t SKIP LOCKED FOR NO KEY UPDATE OF n SKIP LOCKED
{{- end}}

{{define "candidates" -}}
SELECT t.news_id::text AS key, n.xmin::text AS row_version, greatest(t.due_at, t.set_at) AS due_at {{template "batch" .}}
{{- end}}

{{/* All that an idle poll costs. */}}
{{define "probe" -}}
SELECT (SELECT t.due_at FROM presstime.takedown t WHERE {{template "due"}} ORDER BY t.due_at LIMIT 1) IS NOT NULL AS due,
       (SELECT extract(epoch FROM due_at - clock_timestamp()) FROM presstime.takedown
        WHERE due_at > now() AND due_at < now() + interval '1 minute' ORDER BY due_at LIMIT 1) AS next_in
{{- end}}

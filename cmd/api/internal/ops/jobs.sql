-- A page of jobs. The view has ids only as text, which no index serves, so this walks each family
-- by id and shows what the view would.
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
{{define "failures"}}ARRAY(SELECT key::bigint FROM presstime.failure WHERE kind = '{{.}}'){{end}}
{{define "named"}}
  {{- with .Kind}} AND kind = {{quote .}}{{end}}{{with .Key}} AND key = {{quote .}}{{end}}{{with .State}} AND state = {{quote .}}{{end}}
{{- end}}
{{define "publish" -}}
  SELECT 'publish' AS family, n.id::bigint, 'publish' AS kind, n.id::text AS key,
         CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
              WHEN presstime.instant(n.publish_time) > now() THEN 'scheduled' ELSE 'due' END AS state,
         coalesce(presstime.instant(n.publish_time), f.due_at, now()) AS due_at,
         coalesce(f.attempts, 0) AS attempts, f.next_attempt_at, f.last_error
  FROM wm_news n
  LEFT JOIN LATERAL (SELECT * FROM presstime.failure WHERE kind = 'publish' AND key = n.id::text AND row_version = n.xmin LIMIT 1) f ON true
{{- end}}
{{define "state" -}}
  {{with .State}} AND CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
                           WHEN presstime.instant(n.publish_time) > now() THEN 'scheduled' ELSE 'due' END = {{quote .}}{{end}}
{{- end}}
SELECT kind, key, state, presstime.finite(due_at) AS due_at, attempts, next_attempt_at, last_error FROM (
  (SELECT 'schedule' AS family, 0::bigint AS id, kind, key, state, due_at, attempts, next_attempt_at, last_error
   FROM presstime.schedule_jobs
   WHERE true {{template "named" .}}{{with .After}} AND (kind COLLATE "C", key COLLATE "C") > ({{quote .Kind}}, {{quote .Key}}){{end}})

{{- if and (.Reads "deadline") (or .Troubled (not .State))}}
  UNION ALL
  (SELECT 'deadline', 0, kind, key, state, due_at, attempts, next_attempt_at, last_error FROM presstime.deadline_jobs
   WHERE true {{template "named" .}}{{with .After}} AND (kind, key) > ({{quote .Kind}}, {{quote .Key}}){{end}}
   ORDER BY kind, key LIMIT {{.Fetch}})
{{- end}}

{{- if and (.Reads "deliver") (ne .State "scheduled")}}
  UNION ALL
  (SELECT 'deliver', event_id, kind, event_id::text AS key,
          CASE WHEN last_error IS NULL THEN 'due' ELSE presstime.failure_state(next_attempt_at) END,
          due_at, attempts, CASE WHEN last_error IS NOT NULL THEN next_attempt_at END, last_error
   FROM presstime.delivery
   WHERE true {{with .Kind}} AND kind = {{quote .}}{{end}}{{if .Key}} AND event_id = {{.KeyID}}{{end}}
     {{- if .Troubled}} AND last_error IS NOT NULL AND presstime.failure_state(next_attempt_at) = {{quote .State}}
     {{- else if .State}} AND last_error IS NULL{{end}}
     {{- with .Within "deliver"}} AND (event_id, kind) > ({{.ID}}, {{quote .Kind}}){{end}}
   ORDER BY event_id, kind LIMIT {{.Fetch}})
{{- end}}

{{- if .Reads "publish"}}
{{- if or .Key .Troubled (eq .State "due")}}
  UNION ALL
  ({{template "publish"}}
   WHERE n.id = ANY (
     {{- if .Key}}ARRAY[{{.KeyID}}]
     {{- else if .Troubled}}{{template "failures" "publish"}}
     {{- else}}ARRAY(SELECT id FROM wm_news WHERE status IN (4, 8) AND coalesce(publish_time, '-infinity') <= presstime.stored(now(), publish_time))
     {{- end}})
     AND (n.status IN (4, 8)) IS TRUE {{template "state" .}}{{with .Within "publish"}} AND n.id > {{.ID}}{{end}}
   ORDER BY n.id LIMIT {{.Fetch}})
{{- else}}{{range $status := .Queued}}
  -- A range along wm_news_presstime_open, so that the planner cannot prefer the primary key and a filter.
  UNION ALL
  ({{template "publish"}}
   WHERE coalesce(n.status, 0) <> 9 AND coalesce(n.status, 0) <= {{$status}} {{template "state" $}}
     AND {{with $.Within "publish"}}(coalesce(n.status, 0), n.id) > ({{$status}}, {{.ID}}){{else}}coalesce(n.status, 0) >= {{$status}}{{end}}
   ORDER BY coalesce(n.status, 0), n.id LIMIT {{$.Fetch}})
{{- end}}{{end}}
{{- end}}

{{- if .Reads "takedown"}}
  UNION ALL
  (SELECT * FROM (
     SELECT 'takedown', t.news_id AS id, 'takedown' AS kind, t.news_id::text AS key,
            CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
                 WHEN t.due_at > now() THEN 'scheduled' ELSE 'due' END AS state,
            t.due_at, coalesce(f.attempts, 0), f.next_attempt_at, f.last_error
     FROM presstime.takedown t
     LEFT JOIN LATERAL (SELECT * FROM presstime.failure WHERE kind = 'takedown' AND key = t.news_id::text
                          AND row_version = (SELECT n.xmin FROM wm_news n WHERE n.id = t.news_id) LIMIT 1) f ON true) j
   WHERE true {{with .State}} AND state = {{quote .}}{{end}}{{with .Within "takedown"}} AND id > {{.ID}}{{end}}
     {{- if .Key}} AND id = {{.KeyID}}
     {{- else if .Troubled}} AND id = ANY ({{template "failures" "takedown"}})
     {{- else if eq .State "due"}} AND due_at <= now(){{end}}
   ORDER BY id LIMIT {{.Fetch}})
{{- end}}
) page
ORDER BY family COLLATE "C", id, kind COLLATE "C", key COLLATE "C"
LIMIT {{.Fetch}}

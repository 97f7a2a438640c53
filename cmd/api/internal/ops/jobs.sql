SELECT kind, key, state, presstime.finite(due_at) AS due_at, attempts, next_attempt_at, last_error
FROM presstime.jobs
WHERE true
  {{- with .Kind}} AND kind = {{quote .}}{{end}}
  {{- with .Key}} AND key = {{quote .}}{{end}}
  {{- with .State}} AND state = {{quote .}}{{end}}
  {{- with .After}} AND (kind COLLATE "C", key COLLATE "C") > ({{quote .Kind}}, {{quote .Key}}){{end}}
ORDER BY kind COLLATE "C", key COLLATE "C"
LIMIT {{.Fetch}}

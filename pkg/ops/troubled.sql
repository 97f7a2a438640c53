-- A page of one kind's jobs in trouble. By length first, so that keys that are numbers come in their order.
SELECT kind, key, state, presstime.finite(due_at) AS due_at, attempts, next_attempt_at, last_error
FROM presstime.jobs
WHERE kind = {{quote .Kind}} AND state IN ('retrying', 'failed', 'interrupted')
  {{- with .Cause}} AND md5(coalesce(last_error, '')) = {{quote .}}{{end}}
  {{- with .After}} AND (length(key), key COLLATE "C") > (length({{quote .}}), {{quote .}}){{end}}
ORDER BY length(key), key COLLATE "C"
LIMIT {{.Fetch}}

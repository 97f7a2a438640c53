-- The news that a batch would claim.
SELECT n.id, n.id::text AS key, n.row_version::text, n.due_at, due.queue_time::text, n.problem IS NOT NULL AS has_problem
FROM (SELECT id, queue_time FROM presstime.due_news
      {{- if .Keys}}
      WHERE id = ANY ({{quoteAll .Keys}}::bigint[]) AND coalesce(retry_at, now()) <= now()
      {{- else}}
      WHERE retry_at IS NULL AND (queue_time, id) >= ({{quote .FromTime}}, {{quote .FromID}}::bigint)
      {{- end}}
      ORDER BY queue_time, id LIMIT {{.Limit}}) due,
     presstime.check_news(ARRAY[due.id::bigint], NULL, nullif({{quote .Drained}}, '')::timestamptz) n
ORDER BY due.queue_time, due.id

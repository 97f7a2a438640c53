-- The jobs of one news, and its latest deliveries.
SELECT kind, key, state, presstime.finite(due_at) AS due_at, attempts, next_attempt_at, last_error, '' AS event, NULL::timestamptz AS done_at
FROM (TABLE presstime.publish_jobs UNION ALL TABLE presstime.takedown_jobs) job
WHERE id = {{.}} AND EXISTS (SELECT FROM wm_news WHERE id = {{.}})
  AND (kind = 'publish' OR id IN (SELECT t.news_id FROM wm_news n, presstime.takedowns_of(n.id, n.article_id) t WHERE n.id = {{.}}))
UNION ALL
(SELECT kind, event_id::text AS key, state, due_at, attempts, next_attempt_at, last_error, event_type, done_at
 FROM presstime.deliveries WHERE article_id = (SELECT article_id FROM wm_news WHERE id = {{.}})
 ORDER BY event_id DESC, kind LIMIT 100)

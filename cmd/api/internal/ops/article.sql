-- The jobs of one news, and its latest deliveries. The view jobs has ids only as text, which no
-- index serves, so the first two parts look up by id what it would show.
SELECT 'publish' AS kind, n.id::text AS key,
       CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
            WHEN presstime.instant(n.publish_time) > now() THEN 'scheduled' ELSE 'due' END AS state,
       presstime.finite(presstime.instant(n.publish_time)) AS due_at, coalesce(f.attempts, 0) AS attempts,
       f.next_attempt_at, f.last_error, '' AS event, NULL::timestamptz AS done_at
FROM wm_news n
LEFT JOIN presstime.failure f ON f.kind = 'publish' AND f.key = n.id::text AND f.row_version = n.xmin
WHERE n.id = {{.}} AND n.status IN (4, 8)
UNION ALL
SELECT 'takedown', n.id::text,
       CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
            WHEN t.due_at > now() THEN 'scheduled' ELSE 'due' END,
       presstime.finite(t.due_at), coalesce(f.attempts, 0), f.next_attempt_at, f.last_error, '', NULL
FROM wm_news n JOIN presstime.takedown t ON t.news_id = n.id
LEFT JOIN presstime.failure f ON f.kind = 'takedown' AND f.key = n.id::text AND f.row_version = n.xmin
WHERE n.id = {{.}}
UNION ALL
(SELECT kind, event_id::text, state, due_at, attempts, next_attempt_at, last_error, event_type, done_at
 FROM presstime.deliveries WHERE article_id = (SELECT article_id FROM wm_news WHERE id = {{.}})
 ORDER BY event_id DESC, kind LIMIT 100)

-- The pending work of some news: the publish, the takedown, and for each sink the delivery that is furthest behind.
SET LOCAL enable_seqscan = off; -- on stale statistics, a lookup may read a whole table
SELECT n.id AS news_id, w.kind, w.key, w.state, presstime.finite(w.due_at) AS due_at, w.attempts, w.next_attempt_at, w.last_error, w.removal
FROM wm_news n, LATERAL (
  (SELECT kind, key, state, due_at, attempts, next_attempt_at, last_error, false AS removal FROM presstime.publish_jobs WHERE id = n.id)
  UNION ALL
  (SELECT j.kind, j.key, j.state, j.due_at, j.attempts, j.next_attempt_at, j.last_error, false
   FROM presstime.takedowns_of(n.id, n.article_id) t, LATERAL (SELECT * FROM presstime.takedown_jobs WHERE id = t.news_id OFFSET 0) j -- a join may read every takedown
   ORDER BY j.due_at LIMIT 1)
  UNION ALL
  (SELECT DISTINCT ON (d.kind) d.kind, d.key, d.state, d.due_at, d.attempts, d.next_attempt_at, d.last_error,
          EXISTS (SELECT FROM presstime.still_public p WHERE p.article_id = n.article_id AND p.kind = d.kind)
   FROM presstime.event e JOIN presstime.delivery_jobs d ON d.id = e.id
   WHERE e.article_id = n.article_id
   ORDER BY d.kind, d.state <> 'failed', d.state <> 'retrying', d.id)
) w
WHERE n.id = ANY ({{quoteAll .}}::bigint[])
ORDER BY n.id, w.kind

-- The articles that went out last.
SELECT n.id, coalesce(n.title, '') AS title, h.done_at AS at, h.lateness_seconds AS lateness
FROM (SELECT key, done_at, lateness_seconds FROM presstime.history WHERE kind = 'publish' ORDER BY done_at DESC LIMIT {{.}}) h,
     LATERAL (SELECT id, title FROM wm_news WHERE id = h.key::bigint LIMIT 1) n
ORDER BY h.done_at DESC

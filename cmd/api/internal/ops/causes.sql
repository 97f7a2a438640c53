-- Jobs in trouble: the commonest causes of each kind, with the first few jobs of each.
WITH troubled AS (
  SELECT kind, key, state, due_at, attempts, next_attempt_at, coalesce(last_error, '') AS cause
  FROM presstime.jobs WHERE state IN ('retrying', 'failed')
), counted AS (
  SELECT *, row_number() OVER (same ORDER BY due_at, key) AS row_number,
         count(*) OVER same AS total
  FROM troubled WINDOW same AS (PARTITION BY kind, cause)
), shown AS (
  SELECT *, dense_rank() OVER (PARTITION BY kind ORDER BY total DESC, cause) AS rank FROM counted WHERE row_number <= 5
)
SELECT s.kind, s.key, s.state, presstime.finite(s.due_at) AS due_at, s.attempts, s.next_attempt_at,
       s.cause AS last_error, md5(s.cause) AS cause_id, s.total, n.id AS news_id,
       coalesce({{if .HasArticles}}(SELECT name FROM presstime.release WHERE id = (CASE WHEN s.kind = 'release' THEN s.key END)::bigint), {{end}}n.title, '') AS title
FROM shown s
LEFT JOIN LATERAL (
  {{- if not .HasArticles}}
  SELECT NULL::bigint AS id, NULL::text AS title
  {{- else}}
  SELECT id, title FROM wm_news
  WHERE id = CASE WHEN s.kind IN ('publish', 'takedown') THEN s.key::bigint
                  WHEN s.kind LIKE 'deliver:%'
                  THEN (SELECT coalesce((data ->> 'newsId')::bigint, (SELECT min(id) FROM wm_news WHERE article_id = e.article_id)) FROM presstime.event e
                        WHERE id = (CASE WHEN s.kind LIKE 'deliver:%' THEN s.key END)::bigint AND article_id IS NOT NULL) END
  {{- end}}
  LIMIT 1) n ON true
WHERE s.rank <= 20
ORDER BY s.kind, s.rank, s.row_number

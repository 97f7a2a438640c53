-- What each of some jobs is about, in their order.
SELECT {{if .HasArticles}}n.id{{else}}NULL::bigint{{end}} AS news_id, coalesce(e.type, '') AS event,
       coalesce({{if .HasArticles}}n.title, (SELECT name FROM presstime.release WHERE id = CASE WHEN job.kind = 'release' THEN id_of.job END), {{end}}'') AS title
FROM unnest({{quoteAll .Kinds}}::text[], {{quoteAll .Keys}}::text[]) WITH ORDINALITY job (kind, key, ordinal)
CROSS JOIN LATERAL (SELECT CASE WHEN job.kind !~ '^(deadline|schedule):' AND job.key ~ '^-?[0-9]+$' THEN job.key::bigint END AS job) id_of
LEFT JOIN LATERAL (SELECT type, data, article_id FROM presstime.event WHERE id = id_of.job AND job.kind LIKE 'deliver:%' LIMIT 1) e ON true
{{- if .HasArticles}}
LEFT JOIN LATERAL (
  SELECT id, title::text FROM wm_news
  WHERE id = CASE WHEN job.kind IN ('publish', 'takedown') THEN id_of.job
                  WHEN e.article_id IS NOT NULL OR e.type = 'news.missed'
                  THEN coalesce((e.data ->> 'newsId')::bigint, (SELECT min(id) FROM wm_news WHERE article_id = e.article_id)) END
  LIMIT 1) n ON true
{{- end}}
ORDER BY job.ordinal

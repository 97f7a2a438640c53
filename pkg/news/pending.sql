-- A release fills its tables at one stroke, so their statistics may say that they are empty.
SET LOCAL enable_seqscan = off;
{{/* The news ids, as text, for which a sink has yet to follow the release r. */}}
{{define "pending" -}}
-- Its events have the time of its transaction, and outlive a news that is deleted.
SELECT e.data ->> 'newsId' AS id FROM presstime.event e
WHERE r.state = 'published' AND e.at = r.closed_at AND e.data ? 'newsId' AND (SELECT true FROM presstime.delivery_jobs WHERE id = e.id LIMIT 1)
UNION
-- One that was down before has no such event. A sink clears the address when it has removed the page.
SELECT t.news_id::text FROM presstime.release_member t
WHERE r.state = 'published' AND t.release_id = r.id AND t.take_down AND (
  SELECT (SELECT a.static_url <> '' AND NOT presstime.is_visible(a.id) FROM ap_article a WHERE a.id = w.article_id)
         OR (SELECT true FROM presstime.event e JOIN presstime.delivery_jobs d ON d.id = e.id
             WHERE e.article_id = w.article_id AND (e.at < r.closed_at AND e.type = 'article.down') IS TRUE LIMIT 1) -- not by the index on time
  FROM wm_news w WHERE w.id = t.news_id LIMIT 1)
{{- end}}

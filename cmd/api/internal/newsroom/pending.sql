-- A release fills its tables at one stroke, so their statistics may say that they are empty.
SET LOCAL enable_seqscan = off;
{{/* Whether a sink has yet to follow m, a member of the release r. A sink clears the address when it has removed the page. */}}
{{define "pending" -}}
(r.state = 'published' AND (m.take_down OR (SELECT true FROM presstime.delivery_jobs LIMIT 1) IS TRUE) AND (
  SELECT (SELECT true FROM presstime.event e, LATERAL (SELECT FROM presstime.delivery_jobs WHERE id = e.id OFFSET 0) d
          WHERE e.article_id = n.article_id AND (e.at <= r.closed_at) IS TRUE LIMIT 1) -- IS TRUE keeps it off the index on time
         OR m.take_down AND (SELECT a.static_url <> '' AND NOT presstime.is_visible(a.id) FROM ap_article a WHERE a.id = n.article_id)
  FROM wm_news n WHERE n.id = m.news_id LIMIT 1)) IS TRUE
{{- end}}

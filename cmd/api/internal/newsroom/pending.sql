{{/* Whether a sink has yet to follow m, a member of a release that is out. A sink clears the address when it has removed the page. */}}
{{define "pending" -}}
((m.take_down OR (SELECT true FROM presstime.delivery_jobs LIMIT 1) IS TRUE) AND (
  SELECT (SELECT true FROM presstime.event e, LATERAL (SELECT FROM presstime.delivery_jobs WHERE id = e.id OFFSET 0) d WHERE e.article_id = n.article_id LIMIT 1)
         OR m.take_down AND (SELECT a.static_url <> '' AND NOT presstime.is_visible(a.id) FROM ap_article a WHERE a.id = n.article_id)
  FROM wm_news n WHERE n.id = m.news_id LIMIT 1)) IS TRUE
{{- end}}

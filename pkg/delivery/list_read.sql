{{define "listing"}}(SELECT id FROM presstime.listing WHERE kind = {{quote .Kind}}){{end}}

{{/* An entry's date had come when it was made. If it is in the future now, the clock is behind, and no delivery would put it back. */}}
{{define "visible"}}((SELECT true FROM presstime.visible_articles WHERE id = e.article_id)
  OR (SELECT presstime.instant(publish_time) = e.dated FROM presstime.unhidden_articles WHERE id = e.article_id)){{end}}

{{/* The scan has an end, however many hidden articles are waiting for their removals. Each of those makes the list due again. */}}
{{define "newest"}}ORDER BY dated DESC, article_id DESC LIMIT 1000) e WHERE {{template "visible"}} ORDER BY dated DESC, article_id DESC{{end}}

{{if not .Links -}}
-- The articles of one list.
SELECT e.article_id AS id, e.page, e.dated AS publish_time,
       (SELECT updated_at FROM presstime.article WHERE article_id = e.article_id) AS updated_time
{{- if eq .Type "sitemap part"}}
FROM presstime.list_entry e
WHERE listing_id = {{template "listing" .}} AND shown AND part = {{.Number}} AND {{template "visible"}}
ORDER BY article_id
{{- else}},
       e.description, coalesce(e.channel_id, 0) AS channel_id, coalesce(left(a.channel_name, 200), '') AS channel_name,
       coalesce(left(a.title, 1000), '') AS title, coalesce(left(a.author_name, 200), '') AS author_name, coalesce(left(a.images, 2001), '') AS images
FROM (SELECT * FROM (SELECT * FROM presstime.list_entry WHERE listing_id = {{template "listing" .}} AND shown
                     {{- if eq .Type "channel page"}} AND channel_id = '{{.Number}}'::bigint{{end}}
      {{template "newest"}} LIMIT {{.Limit}}) e,
LATERAL (SELECT title, author_name, channel_name, images FROM ap_article WHERE id = e.article_id OFFSET 0) a
ORDER BY dated DESC, article_id DESC
{{- end}}

{{- else if eq .Type "front page" -}}
-- The channels that have a page, each by the name that its newest article has for it.
SELECT type, number, coalesce(left(a.channel_name, 200), '') AS name
FROM (SELECT type, number FROM presstime.list WHERE listing_id = {{template "listing" .}} AND type = 'channel page' AND present ORDER BY number LIMIT {{.Limit}}) l,
LATERAL (SELECT article_id FROM (SELECT * FROM presstime.list_entry WHERE listing_id = {{template "listing" .}} AND shown AND channel_id = l.number
         {{template "newest"}} LIMIT 1) newest,
LATERAL (SELECT channel_name FROM ap_article WHERE id = newest.article_id OFFSET 0) a
ORDER BY number

{{- else -}}
-- The parts or the channels that have a file.
SELECT type, number FROM presstime.list
WHERE listing_id = {{template "listing" .}} AND type = '{{if eq .Type "sitemap"}}sitemap part{{else}}channel page{{end}}' AND present
ORDER BY number LIMIT {{.Limit}}
{{- end}}

-- A page of the feed, newest first. Every step is a probe of ap_article_presstime_feed.
SET LOCAL enable_seqscan = off; -- on stale statistics, a lookup may read a whole table
{{define "newest" -}}
SELECT coalesce(a.publish_time, '-infinity') AS time, a.id
    FROM ap_article a
    WHERE coalesce(a.channel_id, 0) = channel.id
      {{- with .After}}
      AND (coalesce(a.publish_time, '-infinity'), a.id) < (presstime.stored({{quote .Literal}}::timestamptz, a.publish_time), {{.ID}})
      {{- else}}
      AND coalesce(a.publish_time, '-infinity') <= presstime.stored(now(), a.publish_time) -- where the index is to start
      {{- end}}
      AND {{template "visible"}}
    ORDER BY coalesce(a.publish_time, '-infinity') DESC, a.id DESC
{{- end}}

WITH RECURSIVE channels (id) AS (
{{- with .ChannelID}}
  SELECT ({{.}})::bigint
{{- else}}
  -- From the index and not from the table of channels, as an article may outlive its channel.
  SELECT min(coalesce(channel_id, 0)) FROM ap_article
  UNION ALL
  SELECT (SELECT min(coalesce(channel_id, 0)) FROM ap_article WHERE coalesce(channel_id, 0) > channels.id)
  FROM channels WHERE id IS NOT NULL
{{- end}}
),

-- The channel whose newest article ranks nth can fill at most the places from the nth on.
ranked AS MATERIALIZED (
  SELECT channel.id, {{.Fetch}} + 1 - row_number() OVER (ORDER BY head.time DESC, head.id DESC) AS places
  FROM channels channel, LATERAL ({{template "newest" .}} LIMIT 1) head
),

page AS MATERIALIZED (
  SELECT found.id
  FROM ranked channel, LATERAL ({{template "newest" .}} LIMIT greatest(channel.places, 0)) found
  ORDER BY found.time DESC, found.id DESC LIMIT {{.Fetch}}
)

{{define "page" -}}
SELECT {{template "article"}}, array_position(ARRAY(TABLE page), a.id) AS row_number
FROM ap_article a WHERE a.id = ANY (ARRAY(TABLE page))
{{- end}}

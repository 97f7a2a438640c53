-- The first events of each period: approved news, news that waits for review, and takedowns.
WITH period (starts, ends) AS (
  VALUES {{range $i, $p := .Periods}}{{if $i}}, {{end}}({{quote $p.Starts}}::timestamptz, {{quote $p.Ends}}::timestamptz){{end}}
),

unapproved AS MATERIALIZED (
  SELECT id, presstime.instant(publish_time) AS at, user_id, channel_id FROM wm_news
  WHERE {{.Unapproved}} AND coalesce(status, 0) IN (1, 3)
    AND presstime.instant(publish_time) BETWEEN (SELECT min(starts) FROM period) AND (SELECT max(ends) FROM period)
)
{{define "wanted"}}
  {{- if .OnlyDoomed}} AND presstime.layout() <> 'wm'
                     AND (NOT EXISTS (SELECT FROM presstime.byline WHERE user_id = n.user_id)
                         OR NOT EXISTS (SELECT FROM presstime.news_channel WHERE id = n.channel_id)){{end}}
{{- end}}
SELECT presstime.finite(e.at) AS at, e.what, e.id, coalesce(n.title, '') AS title, coalesce(n.enable, 1) = 0 AS down,
       coalesce((SELECT name FROM presstime.news_channel WHERE id = n.channel_id LIMIT 1), '') AS channel,
       e.what <> 'takedown' AND presstime.layout() <> 'wm' AND NOT EXISTS (SELECT FROM presstime.byline WHERE user_id = n.user_id) AS no_author,
       e.what <> 'takedown' AND presstime.layout() <> 'wm' AND NOT EXISTS (SELECT FROM presstime.news_channel WHERE id = n.channel_id) AS no_channel
FROM period, LATERAL (
  (SELECT presstime.instant(n.publish_time) AS at, 'publish' AS what, n.id::bigint FROM wm_news n
   WHERE n.status IN (4, 8) {{template "wanted" .}}
     AND coalesce(n.publish_time, '-infinity') >= presstime.stored(starts, n.publish_time)
     AND coalesce(n.publish_time, '-infinity') < presstime.stored(ends, n.publish_time)
   ORDER BY coalesce(n.publish_time, '-infinity'), n.id LIMIT {{.Most}})
  UNION ALL
  (SELECT at, 'review', id FROM unapproved n WHERE at >= starts AND at < ends {{template "wanted" .}} ORDER BY at, id LIMIT {{.Most}})
  UNION ALL
  (SELECT due_at, 'takedown', news_id FROM presstime.takedown
   WHERE {{not .OnlyDoomed}} AND NOT news_deleted AND due_at >= starts AND due_at < ends ORDER BY due_at, news_id LIMIT {{.Most}})
  ORDER BY at, id LIMIT {{.Most}}
) e, LATERAL (SELECT title, enable, user_id, channel_id FROM wm_news WHERE id = e.id LIMIT 1) n
ORDER BY e.at, e.id

-- The first events of each period: approved news, news that waits for review, takedowns, and releases in place of their members.
WITH period (starts, ends) AS (
  VALUES {{range $i, $p := .Periods}}{{if $i}}, {{end}}({{quote $p.Starts}}::timestamptz, {{quote $p.Ends}}::timestamptz){{end}}
),

unapproved AS MATERIALIZED (
  SELECT id, presstime.instant(publish_time) AS at, user_id, channel_id FROM wm_news
  WHERE {{.Unapproved}} AND coalesce(status, 0) IN (1, 3)
    AND presstime.instant(publish_time) BETWEEN (SELECT min(starts) FROM period) AND (SELECT max(ends) FROM period)
)
{{define "wanted"}} AND (SELECT true FROM presstime.held_news h WHERE h.news_id = n.id) IS NOT TRUE
  {{- if .OnlyDoomed}} AND presstime.layout() <> 'wm'
                     AND (NOT EXISTS (SELECT FROM presstime.byline WHERE user_id = n.user_id)
                         OR NOT EXISTS (SELECT FROM presstime.news_channel WHERE id = n.channel_id)){{end}}
{{- end}}
SELECT presstime.finite(e.at) AS at, e.what, e.id, coalesce(n.title, '') AS title, coalesce(n.enable, 1) = 0 AS down,
       coalesce((SELECT name FROM presstime.news_channel WHERE id = n.channel_id LIMIT 1), '') AS channel,
       e.what <> 'takedown' AND presstime.layout() <> 'wm' AND NOT EXISTS (SELECT FROM presstime.byline WHERE user_id = n.user_id) AS no_author,
       e.what <> 'takedown' AND presstime.layout() <> 'wm' AND NOT EXISTS (SELECT FROM presstime.news_channel WHERE id = n.channel_id) AS no_channel,
       0::bigint AS members, 0::bigint AS problems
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
UNION ALL
SELECT r.due_at, 'release', r.id, r.name, false, '', false, false,
       (SELECT count(*) FROM presstime.release_member WHERE release_id = r.id), (SELECT count(*) FROM presstime.release_problems(r.id))
FROM period, LATERAL (
  SELECT id, name, due_at FROM presstime.release
  WHERE state = 'open' AND due_at >= starts AND due_at < ends {{- if .OnlyDoomed}} AND EXISTS (SELECT FROM presstime.release_problems(id)){{end}}
  ORDER BY due_at, id LIMIT {{.Most}}) r
ORDER BY at, id

-- A page of news, highest id first. Each status is a walk of its own along wm_news_presstime_open,
-- written as a range so that the planner cannot prefer the primary key and a filter.
{{define "filters" -}}
{{with .ChannelID}} AND channel_id = {{.}}{{end}}
{{- with .UserID}} AND user_id = {{.}}{{end}}
{{- with .Words}}
  AND (SELECT {{range $i, $word := .}}{{if $i}} AND {{end}}strpos(folded, lower({{quote $word}})) > 0{{end}}
       FROM lower(CASE WHEN octet_length(title) > length(title) AND getdatabaseencoding() = 'UTF8' THEN normalize(title, NFKC) ELSE title END) folded)
{{- end}}
{{- with .IDs}} AND id = ANY ({{quoteAll .}}::bigint[]){{end}}
{{- with .ArticleIDs}} AND article_id = ANY ({{quoteAll .}}::bigint[]){{end}}
{{- with .From}} AND publish_time >= presstime.stored({{quote .}}::timestamptz, publish_time){{end}}
{{- with .Until}} AND publish_time < presstime.stored({{quote .}}::timestamptz, publish_time){{end}}
{{- end}}
WITH page AS MATERIALIZED (
  SELECT id FROM (
  {{- range $i, $status := .Statuses}}
    {{if $i}}UNION ALL{{end}}
    {{- if eq $status 9}}
    (SELECT id FROM wm_news WHERE status = 9 AND id <= {{$.Highest}} {{template "filters" $}} ORDER BY id DESC LIMIT {{$.Fetch}})
    {{- else}}
    (SELECT id FROM wm_news
     WHERE coalesce(status, 0) <> 9 AND coalesce(status, 0) >= {{$status}}
       AND (coalesce(status, 0), id) <= ({{$status}}, {{$.Highest}}) {{template "filters" $}}
     ORDER BY coalesce(status, 0) DESC, id DESC LIMIT {{$.Fetch}})
    {{- end}}
  {{- else}}
    SELECT id FROM wm_news WHERE id <= {{.Highest}} {{template "filters" .}}
  {{- end}}
  ) found ORDER BY id DESC LIMIT {{.Fetch}}
)
{{define "page" -}}
SELECT {{template "news"}}
FROM wm_news n {{template "member"}} WHERE n.id = ANY (ARRAY(TABLE page))
{{- end}}

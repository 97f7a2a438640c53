-- For each of the latest published news: why publishing it again would fail, and which columns would
-- change. The values are those of presstime.update_articles. A table that migrate has yet to create counts as empty.
SET LOCAL timezone = {{quote .Zone}};

WITH news AS MATERIALIZED (
  SELECT id, user_id, channel_id, article_id, title, content, type, images, labels, created_time, publish_time, enable
  FROM {{index .Tables "wm_news"}} WHERE status = 9 ORDER BY id DESC LIMIT 1000
),

byline AS NOT MATERIALIZED (
  {{- with index .Tables .AuthorTable}} SELECT id, {{$.UserColumn}} AS user_id, name FROM {{.}}
  {{- else}} SELECT 0 AS id, 0 AS user_id, '' AS name WHERE false{{end}}
),

channel AS NOT MATERIALIZED (
  {{- with index .Tables .ChannelTable}} SELECT id, name FROM {{.}}
  {{- else}} SELECT 0 AS id, '' AS name WHERE false{{end}}
),

ap_article AS NOT MATERIALIZED (
  {{- with index .Tables "ap_article"}} TABLE {{.}}
  {{- else}} SELECT 0 AS id, '' AS author_name, '' AS channel_name, now() AS publish_time WHERE false{{end}}
),

ap_article_config AS NOT MATERIALIZED (
  {{- with index .Tables "ap_article_config"}} TABLE {{.}}
  {{- else}} SELECT 0 AS article_id, 0 AS is_comment, 0 AS is_forward, 0 AS is_delete, 0 AS is_down WHERE false{{end}}
),

ap_article_content AS NOT MATERIALIZED (
  {{- with index .Tables "ap_article_content"}} TABLE {{.}}
  {{- else}} SELECT 0 AS article_id WHERE false{{end}}
)

SELECT n.id, coalesce(to_char(n.publish_time, 'YYYY-MM-DD HH24:MI:SS'), '') AS publish_time,
       CASE WHEN NOT wm AND author.id IS NULL THEN 'no author in {{.AuthorTable}}'
            WHEN NOT wm AND channel.id IS NULL THEN 'no channel in {{.ChannelTable}}'
            {{- range .Columns}}
            {{- if .MaxLength}}
            WHEN length(rtrim(written.{{.Name}})) > {{.MaxLength}} THEN 'too long for {{.Table}}.{{.Name}}'
            {{- else if .Greatest}}
            WHEN written.{{.Name}} > {{.Greatest}} THEN 'too large for {{.Table}}.{{.Name}}'
            {{- end}}
            {{- if .NotNull}}
            WHEN written.{{.Name}} IS NULL THEN 'no value for {{.Table}}.{{.Name}}, which is NOT NULL'
            {{- end}}
            {{- end}}
            ELSE '' END AS failure,
       array_remove(ARRAY[
         CASE WHEN ap_article.id IS NULL THEN 'ap_article (no row yet)' END
         {{- range .Columns}},
         CASE WHEN ap_article.id IS NOT NULL AND written.{{.Name}} IS DISTINCT FROM {{.Table}}.{{.Name}} THEN '{{.Table}}.{{.Name}}' END
         {{- end}}], NULL) AS differences
FROM news n
CROSS JOIN (SELECT {{quote .Name}} = 'wm' AS wm) layout
LEFT JOIN (SELECT DISTINCT ON (user_id) * FROM byline WHERE user_id IN (SELECT user_id FROM news) ORDER BY user_id, id) author USING (user_id)
LEFT JOIN channel ON channel.id = n.channel_id
LEFT JOIN ap_article ON ap_article.id = n.article_id
LEFT JOIN ap_article_config ON ap_article_config.article_id = n.article_id
LEFT JOIN ap_article_content ON ap_article_content.article_id = n.article_id
CROSS JOIN LATERAL (
  SELECT n.title, n.channel_id, n.type AS layout, n.images, n.labels, n.created_time, n.content,
         coalesce(n.publish_time, ap_article.publish_time, now()) AS publish_time, -- with none, there is nothing to compare
         CASE WHEN wm THEN n.user_id ELSE author.id END AS author_id,
         coalesce(author.name, CASE WHEN wm THEN ap_article.author_name END) AS author_name,
         coalesce(channel.name, CASE WHEN wm THEN ap_article.channel_name END) AS channel_name,
         CASE WHEN keeps_switches THEN ap_article_config.is_comment ELSE 1 END AS is_comment,
         CASE WHEN keeps_switches THEN ap_article_config.is_forward ELSE 1 END AS is_forward,
         CASE WHEN ap_article_config.article_id IS NULL THEN 0 ELSE ap_article_config.is_delete END AS is_delete,
         (coalesce(n.enable, 1) = 0 OR ap_article_config.article_id IS NULL OR coalesce(ap_article_config.is_down, 0) <> 0)::integer AS is_down
  FROM (SELECT wm AND ap_article_config.article_id IS NOT NULL AS keeps_switches) config
) written
ORDER BY n.id DESC

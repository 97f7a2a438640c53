-- The visible articles that have, or had, an address with one of these endings. It reads both tables whole.
WITH address AS (
  SELECT id::bigint, static_url::text AS url FROM ap_article WHERE static_url <> ''
  UNION ALL
  SELECT article_id, url FROM presstime.former_url
),

-- Without OFFSET 0, each address would be cut and lowered once for each length.
matching AS MATERIALIZED (
  SELECT DISTINCT id FROM (SELECT id, lower(split_part(split_part(btrim(url, E' \t\r\n'), '#', 1), '?', 1) COLLATE "C") AS url FROM address OFFSET 0) bare
  WHERE false {{- range .Lengths}} OR right(url, {{.}}) = ANY ({{quoteAll $.Endings}}){{end}}
)

SELECT id FROM matching WHERE (SELECT true FROM presstime.visible_articles v WHERE v.id = matching.id) ORDER BY id

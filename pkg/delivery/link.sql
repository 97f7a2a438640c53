-- Sets or clears static_url, and returns the articles that someone else has locked. An article
-- that has changed since it was read is left to its next delivery.
WITH page AS MATERIALIZED (
  SELECT DISTINCT * FROM json_to_recordset({{quote .}}) AS p (id bigint, version bigint, visible boolean, url text)
  WHERE p.version = coalesce((SELECT version FROM presstime.article WHERE article_id = p.id), 1)
),

held AS MATERIALIZED (
  SELECT page.* FROM page, LATERAL (SELECT FROM ap_article WHERE id = page.id FOR NO KEY UPDATE SKIP LOCKED) a
),

linked AS (
  UPDATE ap_article a SET static_url = CASE WHEN held.visible THEN held.url END FROM held WHERE a.id = held.id
)

SELECT id FROM (SELECT id FROM page EXCEPT SELECT id FROM held) skipped
WHERE EXISTS (SELECT FROM ap_article a WHERE a.id = skipped.id)

-- What the events of a batch are told of their articles.
SELECT e.id AS event_id, coalesce(n.id, 0) AS news_id, coalesce(n.title, '') AS news_title,
       coalesce(a.id, 0) AS "article.id",
       coalesce(a.title, '') AS "article.title",
       (SELECT true FROM presstime.visible_articles WHERE id = a.id) IS TRUE AS visible,
       -- A takedown clears static_url, and a cache has the page under the address that it had.
       coalesce(nullif(a.static_url::text, ''), (SELECT url FROM presstime.former_url WHERE article_id = about.article_id ORDER BY id DESC LIMIT 1), '')
         AS "article.static_url",
       least(greatest(coalesce((SELECT first_publish_time FROM presstime.article WHERE article_id = about.article_id),
                               presstime.date_of(a.publish_time, a.created_time)), '1000-01-02'), '9999-12-30')
         AS "article.first_publish_time"
FROM unnest({{.}}) AS given (id),
LATERAL (SELECT id, type, data, article_id FROM presstime.event WHERE id = given.id OFFSET 0) e, -- or, as a join, it may read every event
LATERAL (SELECT coalesce(e.article_id, (e.data ->> 'articleId')::bigint) AS article_id,
                (CASE WHEN e.data ->> 'kind' IN ('publish', 'takedown') THEN e.data ->> 'key' ELSE e.data ->> 'newsId' END)::bigint AS news_id) about
LEFT JOIN ap_article a ON a.id = about.article_id
LEFT JOIN wm_news n ON n.id = coalesce(about.news_id, (SELECT min(id + 0) FROM wm_news WHERE article_id = about.article_id)) -- a bare min(id) may walk the primary key

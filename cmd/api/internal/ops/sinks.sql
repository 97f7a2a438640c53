-- The sinks that have yet to remove the article of one news.
SELECT sink FROM presstime.still_public WHERE article_id = (SELECT article_id FROM wm_news WHERE id = {{.}}) ORDER BY sink

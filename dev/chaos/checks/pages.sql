-- The folder ends with the latest text of each article that is up, and nothing else. One with no time of its own that
-- went out while the clock was ahead has that clock's date. It is hidden until then, so it need have no page.
WITH wanted AS (
  SELECT c.article_id, d.title, d.due IS NULL AND d.written > now() AS postdated
  FROM ap_article_config c LEFT JOIN LATERAL (SELECT * FROM deed WHERE article_id = c.article_id ORDER BY seq DESC LIMIT 1) d ON true
  WHERE c.is_down = 0
)
SELECT format('the page of article %s shows %L, and should show %L', article_id, p.title, w.title)
FROM wanted w FULL JOIN page p USING (article_id) WHERE p.title IS DISTINCT FROM w.title AND (w.postdated AND p.title IS NULL) IS NOT TRUE
UNION ALL
SELECT format('article %s has static_url %L, and its page is %L', a.id, a.static_url, p.path)
FROM ap_article a LEFT JOIN page p ON p.article_id = a.id
WHERE a.static_url IS DISTINCT FROM 'https://news.example.com/' || p.path

-- Promise 2, in the database.
SELECT format('%s %s was done %s times for one edit', matter, id, count(*))
FROM deed GROUP BY matter, id, edit HAVING count(*) > 1
UNION ALL
SELECT format('news %s has %s articles', labels, count(*)) FROM ap_article GROUP BY labels HAVING count(*) > 1
UNION ALL
SELECT format('the publish of news %s did not commit with exactly one %s write', d.id, part)
FROM deed d, unnest('{config,content}'::text[]) part
WHERE d.matter = 'publish'
  AND (SELECT count(*) FROM audit a WHERE a.what = part AND a.article_id = d.article_id AND a.xid = d.xid) <> 1
UNION ALL
SELECT format('status 9 and the article of news %s did not commit together', id)
FROM (SELECT id, xid FROM audit WHERE what = 'marked') marked
FULL JOIN (SELECT id, xid FROM audit WHERE what = 'article') written USING (id, xid)
WHERE marked.id IS NULL OR written.id IS NULL
UNION ALL
SELECT format('the article of news %s is not its own, or not whole', n.id)
FROM wm_news n
LEFT JOIN ap_article a ON a.id = n.article_id
LEFT JOIN ap_article_config c ON c.article_id = a.id
LEFT JOIN ap_article_content t ON t.article_id = a.id
WHERE (n.status = 9 OR n.article_id IS NOT NULL)
  AND (a.labels = n.id::text AND c.id IS NOT NULL AND t.content = a.title) IS NOT TRUE
UNION ALL
SELECT format('order %s is %s, and has %s log rows', o.id, o.status, count(l.order_id))
FROM orders o LEFT JOIN order_log l ON l.order_id = o.id
GROUP BY o.id HAVING count(l.order_id) <> (o.status = 'expired')::integer

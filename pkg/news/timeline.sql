-- What people did to one news, and what the pollers did: the latest 500 entries, oldest first.
SELECT * FROM (
  SELECT at, actor, action, detail FROM presstime.audit WHERE news_id = {{.}}
  UNION ALL
  SELECT done_at, poller, kind, '' FROM presstime.history WHERE key = '{{.}}' AND kind IN ('publish', 'takedown')
  ORDER BY at DESC LIMIT 500
) latest ORDER BY at

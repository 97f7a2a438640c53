-- Queues articles for one sink, already leased.
WITH rewrites AS (
  INSERT INTO presstime.event (type, article_id, data)
  SELECT 'article.resync', id, '{}' FROM unnest({{.Articles}}) id WHERE (SELECT {{.MayWork}})
  RETURNING id, at
),

leased AS (
  INSERT INTO presstime.delivery (event_id, kind, due_at, next_attempt_at, lease, leased_until)
  SELECT id, {{quote .Kind}}, at, at, {{quote .Lease}}, now() + {{interval .LeaseTime}} FROM rewrites
  RETURNING event_id
)

SELECT ARRAY(TABLE leased)

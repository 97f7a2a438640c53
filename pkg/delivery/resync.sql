-- Queues the next articles for one sink, already leased.
WITH next AS MATERIALIZED (
  SELECT id FROM ap_article
  WHERE id >= '{{.From}}'::bigint AND NOT (SELECT presstime.paused({{quote .Batch.Kind}}))
  ORDER BY id LIMIT {{.Batch.Size}}
),

rewrites AS (
  INSERT INTO presstime.event (type, article_id, data) SELECT 'article.resync', id, '{}' FROM next
  RETURNING id, at
),

leased AS (
  INSERT INTO presstime.delivery (event_id, kind, due_at, next_attempt_at, lease, leased_until)
  SELECT id, {{quote .Batch.Kind}}, at, at, {{quote .Batch.Lease}}, now() + {{interval .Batch.LeaseTime}} FROM rewrites
  RETURNING event_id
)

SELECT ARRAY(TABLE leased) AS leased, (SELECT max(id) FROM next) AS last, presstime.paused({{quote .Batch.Kind}}) AS paused

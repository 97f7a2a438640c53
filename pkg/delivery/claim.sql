-- Leases the head of a sink's queue, passing over articles that another batch has in flight.
WITH claimed AS MATERIALIZED (
  SELECT d.event_id
  FROM presstime.delivery d
  WHERE d.kind = {{quote .Kind}} AND d.next_attempt_at <= now()
    AND (d.leased_until IS NULL OR d.leased_until <= now())
    AND NOT (SELECT presstime.paused({{quote .Kind}}))
    AND NOT EXISTS (
      SELECT FROM presstime.event sibling
      WHERE sibling.article_id = (SELECT article_id FROM presstime.event WHERE id = d.event_id) AND sibling.id <> d.event_id
        AND (SELECT leased_until FROM presstime.delivery WHERE event_id = sibling.id AND kind = d.kind) > now()
      OFFSET 0)
  ORDER BY d.next_attempt_at, d.event_id
  LIMIT {{.Size}}
  FOR UPDATE OF d SKIP LOCKED
),

leased AS (
  UPDATE presstime.delivery SET lease = {{quote .Lease}}, leased_until = now() + {{interval .LeaseTime}}
  WHERE event_id = ANY (ARRAY(TABLE claimed)) AND kind = {{quote .Kind}}
  RETURNING event_id
)

SELECT ARRAY(TABLE leased)

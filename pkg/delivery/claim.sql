{{/* No other batch has the delivery d. A claim that is sent again, as its reply was lost, gets its own rows back. */}}
{{define "free" -}}
(d.leased_until IS NULL OR d.leased_until <= now() OR d.lease = {{quote .Lease}})
{{- end}}

{{/* The head of one of a sink's queues, passing over articles that another batch has in flight. */}}
{{define "head" -}}
  d.kind = {{quote .Kind}} AND d.next_attempt_at <= now()
  AND {{template "free" .}}
  AND NOT (SELECT presstime.paused({{quote .Kind}}))
  AND NOT EXISTS (
    SELECT FROM presstime.event sibling
    WHERE sibling.article_id = (SELECT article_id FROM presstime.event WHERE id = d.event_id) AND sibling.id <> d.event_id
      AND (SELECT leased_until FROM presstime.delivery WHERE event_id = sibling.id AND kind = d.kind AND lease <> {{quote .Lease}}) > now()
    OFFSET 0)
  ORDER BY d.next_attempt_at, d.event_id
  FOR UPDATE OF d SKIP LOCKED
{{- end}}
-- Leases a batch. New events come first, so that those that keep failing crowd out none.
SET LOCAL enable_sort = off;

WITH fresh AS MATERIALIZED (
  SELECT event_id FROM presstime.delivery d WHERE d.last_error IS NULL AND {{template "head" .}}
  LIMIT {{.Size}}
),

retried AS MATERIALIZED (
  SELECT event_id FROM presstime.delivery d WHERE d.last_error IS NOT NULL AND {{template "head" .}}
  LIMIT {{.Size}} - (SELECT count(*) FROM fresh)
),

-- An event brings along the earlier ones of its article that are backing off, to keep their order.
earlier AS MATERIALIZED (
  SELECT waiting.event_id
  FROM (TABLE fresh UNION ALL TABLE retried) claimed,
  LATERAL (SELECT id FROM presstime.event
           WHERE article_id = (SELECT article_id FROM presstime.event WHERE id = claimed.event_id) AND id < claimed.event_id
           OFFSET 0) sibling,
  LATERAL (SELECT event_id, next_attempt_at FROM presstime.delivery d
           WHERE event_id = sibling.id AND kind = {{quote .Kind}} AND {{template "free" .}}
           OFFSET 0 FOR UPDATE SKIP LOCKED) waiting
  WHERE {{not .States}} AND waiting.next_attempt_at IS NOT NULL
  LIMIT {{.Size}}
),

leased AS (
  UPDATE presstime.delivery SET lease = {{quote .Lease}}, leased_until = now() + {{interval .LeaseTime}}
  WHERE event_id = ANY (ARRAY(TABLE fresh UNION ALL TABLE retried UNION ALL TABLE earlier)) AND kind = {{quote .Kind}}
  RETURNING event_id, last_error IS NOT NULL AS has_failed, next_attempt_at
)
{{- if .Copies}},

-- This reads the leases as they were. A poller that lost one may be frozen in the middle of a write.
doubted AS (
  INSERT INTO presstime.doubt (kind, article_id)
  SELECT DISTINCT d.kind, e.article_id
  FROM presstime.delivery d JOIN presstime.event e ON e.id = d.event_id
  WHERE d.event_id = ANY (ARRAY(SELECT event_id FROM leased)) AND d.kind = {{quote .Kind}} AND d.lease <> {{quote .Lease}} AND e.article_id IS NOT NULL
  ON CONFLICT (kind, article_id) DO UPDATE SET since = excluded.since, look_at = excluded.look_at
)
{{- end}}

SELECT array_agg(event_id ORDER BY has_failed, next_attempt_at, event_id) FROM leased

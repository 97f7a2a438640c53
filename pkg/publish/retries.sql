-- The next failed rows whose wait was over when the round began. A record that an edit
-- has voided is dropped here: if the row is still approved, the sweep finds it.
WITH waited AS MATERIALIZED (
  SELECT f.key, f.next_attempt_at, (SELECT approved AND failure_holds FROM presstime.failed_news(f)) IS TRUE AS is_current
  FROM presstime.failure f
  WHERE f.kind = 'publish' AND NOT presstime.is_paused('publish') AND presstime.require_visible('{SELECT}', 'wm_news')
    AND f.next_attempt_at <= {{if .Began}}{{quote .Began}}{{else}}now(){{end}}
    {{- if .After}}
    AND (f.next_attempt_at, f.key) > ({{quote .After}}, {{quote .AfterKey}})
    {{- end}}
  ORDER BY f.next_attempt_at, f.key
  LIMIT {{.BatchSize}}
  FOR UPDATE OF f SKIP LOCKED
)

SELECT {{if .Began}}{{quote .Began}}{{else}}now()::text{{end}} AS began, next_attempt_at::text AS after, key AS after_key,
       ARRAY(SELECT key FROM waited WHERE is_current) AS keys
FROM waited, presstime.clear_failures('publish', ARRAY(SELECT key FROM waited WHERE NOT is_current))
ORDER BY next_attempt_at DESC, key DESC LIMIT 1

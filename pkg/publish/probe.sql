-- Where does the work start, and when is the next article due? This is all that an idle poll costs.
WITH head AS (
  SELECT coalesce(n.publish_time, '-infinity') AS queue_time, n.id
  FROM wm_news n
  WHERE {{template "claimable" .}}
    {{- if .Window}}
    AND coalesce(n.publish_time, '-infinity') > presstime.stored(now() - {{interval .Window}}, n.publish_time)
    {{- end}}
  ORDER BY coalesce(n.publish_time, '-infinity'), n.id
  LIMIT 1
),

upcoming AS (
  SELECT presstime.instant(n.publish_time) AS due_at, n.publish_time
  FROM wm_news n
  WHERE n.status IN (4, 8)
    AND coalesce(n.publish_time, '-infinity') > presstime.stored(now(), n.publish_time)
    AND coalesce(n.publish_time, '-infinity') < 'infinity'
  ORDER BY coalesce(n.publish_time, '-infinity')
  LIMIT 1
),

-- Only a look at the whole queue can say up to when nothing is left.
drained AS (
  SELECT least(now(), (SELECT presstime.instant(queue_time) FROM head)) AS until
  WHERE {{not .Window}} AND NOT presstime.paused('publish')
)
{{- if not .Window}},

noted AS (
  UPDATE presstime.kind SET drained_at = (SELECT until FROM drained)
  WHERE kind = (SELECT kind FROM presstime.kind, drained
                WHERE kind = 'publish' AND isfinite(until)
                  AND until > coalesce(drained_at, '-infinity') + interval '1 second'
                FOR NO KEY UPDATE OF kind SKIP LOCKED)
)
{{- end}}

SELECT coalesce((SELECT queue_time::text FROM head), '') AS time,
       coalesce((SELECT id FROM head), 0) AS id,
       (SELECT min(next_attempt_at) <= now() FROM presstime.failure WHERE kind = 'publish') IS TRUE
         AND NOT presstime.paused('publish') AS retry_due,
       coalesce((SELECT publish_time::text FROM upcoming), '') AS next_time,
       (SELECT until FROM drained WHERE until > '0001-01-02') AS drained,
       (SELECT extract(epoch FROM least(due_at, now() + interval '1 day') - clock_timestamp()) FROM upcoming WHERE due_at IS NOT NULL) AS next_in

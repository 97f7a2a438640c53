-- Finds the oldest due news. Everything before it has been published, so its time is stored, at most once
-- a second, as kind.drained_at: an article that is approved later does not count as late from before then.
WITH head AS (
  SELECT queue_time, id FROM presstime.due_news WHERE retry_at IS NULL ORDER BY queue_time, id LIMIT 1
),

drained AS (
  SELECT least(now(), (SELECT presstime.instant(queue_time) FROM head)) AS until WHERE NOT presstime.is_paused('publish')
),

noted AS (
  UPDATE presstime.kind SET drained_at = (SELECT until FROM drained)
  FROM set_config('synchronous_commit', 'off', true) -- waiting for a standby, it would hold the row that has last_error
  WHERE kind = (SELECT kind FROM presstime.kind, drained
                WHERE kind = 'publish' AND isfinite(until) AND until > coalesce(drained_at, '-infinity') + interval '1 second'
                FOR NO KEY UPDATE OF kind SKIP LOCKED)
)

SELECT coalesce((SELECT queue_time::text FROM head), '') AS due_time,
       coalesce((SELECT id::text FROM head), '') AS due_id,
       (SELECT until FROM drained WHERE until > '0001-01-02') AS drained, now(),
       (SELECT min(next_attempt_at) FROM presstime.due_retries('publish')) IS NOT NULL AS retry_due

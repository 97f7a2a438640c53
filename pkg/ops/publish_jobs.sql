-- jobs.sql for publishing. In order of id, the planner would read through all the published news.
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; -- on stale statistics, a lookup may read a whole table
SELECT kind, key, state, presstime.finite(due_at) AS due_at, attempts, next_attempt_at, last_error
FROM (
  -- Few jobs have a given key, are due or have failed: find them all, and sort them.
  (SELECT * FROM presstime.publish_jobs
   WHERE ({{quote .Key}} <> '' OR {{quote .State}} NOT IN ('', 'scheduled'))
     AND {{quote .State}} IN ('', state) AND ({{quote .Key}} = '' OR key = {{quote .Key}} AND id = {{quote .KeyID}}))
  UNION ALL
  -- Any number may be scheduled: walk each approved status along the index wm_news_presstime_open. Without the offset, all jobs are read first.
  SELECT job.* FROM (VALUES (4), (8)) approved (status), LATERAL (
    SELECT job.*
    FROM wm_news n, LATERAL (SELECT * FROM presstime.publish_jobs WHERE id = n.id AND {{quote .State}} IN ('', state) OFFSET 0) job
    WHERE {{quote .Key}} = '' AND {{quote .State}} IN ('', 'scheduled')
      AND coalesce(n.status, 0) <> 9 AND coalesce(n.status, 0) <= approved.status
      AND (coalesce(n.status, 0), n.id) >= (approved.status, {{quote .AfterID}}::bigint)
    ORDER BY coalesce(n.status, 0), n.id LIMIT {{.Limit}} + 1) job
) found
WHERE {{quote .Kind}} IN ('', kind) AND (id, key COLLATE "C") > ({{quote .AfterID}}, {{quote .After.Key}})
ORDER BY id
LIMIT {{.Limit}}

-- Publishing: the state of articles that have changed, and this kind's part of the views.

-- +goose Up
SET LOCAL lock_timeout = '500ms';

CREATE TABLE presstime.article (
  article_id         bigint PRIMARY KEY,
  version            bigint NOT NULL,
  first_publish_time timestamptz
);
COMMENT ON TABLE presstime.article IS 'Articles that have changed since their first publish. Any other is at version 1, with the publish_time that it has in ap_article.';
COMMENT ON COLUMN presstime.article.article_id IS 'The ap_article.';
COMMENT ON COLUMN presstime.article.version IS 'Goes up by one with each re-publish, up and down.';
COMMENT ON COLUMN presstime.article.first_publish_time IS 'Its publish_time at the first publish, which fixes the path of its page.';

CREATE VIEW presstime.publish_jobs AS
SELECT 'publish' AS kind,
       n.id::text AS key,
       CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
            WHEN presstime.instant(n.publish_time) > now() THEN 'scheduled'
            ELSE 'due' END AS state,
       coalesce(presstime.instant(n.publish_time), f.due_at, now()) AS due_at,
       coalesce(f.attempts, 0) AS attempts,
       f.next_attempt_at,
       f.last_error
FROM wm_news n
LEFT JOIN presstime.failure f ON f.kind = 'publish' AND f.key = n.id::text AND f.row_version = n.xmin
WHERE n.status IN (4, 8);
COMMENT ON VIEW presstime.publish_jobs IS 'The part of jobs that is publishing.';

-- Counting stops at 100,000 rows; beyond that, the statistics of the queue's index are the estimate.
CREATE VIEW presstime.publish_counts AS
WITH troubled AS (
  SELECT count(*) FILTER (WHERE f.next_attempt_at IS NOT NULL) AS retrying,
         count(*) FILTER (WHERE f.next_attempt_at IS NULL) AS failed,
         min(f.due_at) FILTER (WHERE f.next_attempt_at IS NOT NULL) AS oldest_due_at
  FROM presstime.failure f
  WHERE f.kind = 'publish'
    AND (SELECT n.xmin FROM wm_news n WHERE n.id = (CASE WHEN f.kind = 'publish' THEN f.key END)::bigint AND n.status IN (4, 8)) = f.row_version
), due AS (
  SELECT count(*) AS counted, min(due_at) AS oldest_due_at
  FROM (SELECT coalesce(presstime.instant(n.publish_time), '-infinity') AS due_at
        FROM wm_news n
        WHERE n.status IN (4, 8)
          AND coalesce(n.publish_time, '-infinity') <= presstime.stored(now(), n.publish_time)
          AND coalesce(presstime.instant(n.publish_time), '-infinity') <= now()
          AND (SELECT f.row_version = n.xmin FROM presstime.failure f WHERE f.kind = 'publish' AND f.key = n.id::text) IS NOT TRUE
        ORDER BY coalesce(n.publish_time, '-infinity') LIMIT 100001) capped
), scheduled AS (
  SELECT count(*) AS counted
  FROM (SELECT FROM wm_news n
        WHERE n.status IN (4, 8) AND coalesce(n.publish_time, '-infinity') > presstime.stored(now(), n.publish_time)
        ORDER BY coalesce(n.publish_time, '-infinity') LIMIT 100001) capped
), uncounted AS (
  SELECT greatest(max(c.reltuples)::bigint - min(t.retrying + t.failed + due.counted + scheduled.counted), 0) AS estimate
  FROM troubled t, due, scheduled, pg_index i JOIN pg_class c ON c.oid = i.indexrelid
  WHERE i.indrelid = 'wm_news'::regclass AND c.relname = 'wm_news_presstime_due'
)
SELECT k.kind,
       scheduled.counted + CASE WHEN scheduled.counted > 100000 AND due.counted <= 100000 THEN estimate ELSE 0 END AS scheduled,
       due.counted + CASE WHEN due.counted > 100000 AND scheduled.counted <= 100000 THEN estimate ELSE 0 END AS due,
       troubled.retrying,
       troubled.failed,
       least(troubled.oldest_due_at,
             CASE WHEN due.counted > 0
                  THEN coalesce(greatest(nullif(due.oldest_due_at, '-infinity'), k.drained_at), now()) END) AS oldest_due_at,
       CASE WHEN troubled.retrying + troubled.failed > 0 THEN (
         SELECT f.last_error
         FROM (SELECT key, row_version, last_error FROM presstime.failure WHERE kind = 'publish' ORDER BY failed_at DESC OFFSET 0) f
         WHERE (SELECT n.xmin FROM wm_news n WHERE n.id = f.key::bigint AND n.status IN (4, 8)) = f.row_version
         LIMIT 1) END AS last_error
FROM presstime.kind k, troubled, due, scheduled, uncounted
WHERE k.kind = 'publish';
COMMENT ON VIEW presstime.publish_counts IS 'The part of dashboard that is publishing.';

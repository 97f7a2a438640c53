-- Jobs in trouble: the commonest causes of each kind, with the first few jobs of each.
WITH troubled AS (
  SELECT kind, key, state, due_at, attempts, next_attempt_at, coalesce(last_error, '') AS cause
  FROM presstime.jobs WHERE state IN ('retrying', 'failed', 'interrupted')
), counted AS (
  SELECT *, row_number() OVER (same ORDER BY length(key), key) AS row_number,
         count(*) OVER same AS total
  FROM troubled WINDOW same AS (PARTITION BY kind, cause)
), shown AS (
  SELECT *, dense_rank() OVER (PARTITION BY kind ORDER BY total DESC, cause) AS rank FROM counted WHERE row_number <= 5
)
SELECT kind, key, state, presstime.finite(due_at) AS due_at, attempts, next_attempt_at, cause AS last_error, md5(cause) AS cause_id, total
FROM shown WHERE rank <= 20
ORDER BY kind, rank, row_number

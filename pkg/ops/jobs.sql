-- The next jobs of one family. A filter that is blank lets all through.
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; -- either would read all of them, to sort them for one page
SELECT kind, key, state, presstime.finite(due_at) AS due_at, attempts, next_attempt_at, last_error
FROM {{.View}}
WHERE {{quote .Kind}} IN ('', kind) AND {{quote .State}} IN ('', state)
  AND ({{quote .Key}} = '' OR key = {{quote .Key}} AND id = {{quote .KeyID}})
  AND (id, kind COLLATE "C", key COLLATE "C") > ({{quote .AfterID}}, {{quote .After.Kind}}, {{quote .After.Key}})
  -- These follow from the conditions above, in a form that an index can serve.
  AND id >= {{quote .AfterID}}
  AND ({{quote .State}} <> 'due' OR due_at <= now())
  AND ({{quote .State}} NOT IN ('retrying', 'failed') OR last_error IS NOT NULL)
ORDER BY id, kind COLLATE "C", key COLLATE "C"
LIMIT {{.Limit}}

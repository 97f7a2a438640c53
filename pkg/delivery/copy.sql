-- Stores where a sink puts articles. Another poller may have done so since they were read, so no path is dropped, and no
-- date put off: one that comes too soon only has the article read again.
WITH stored AS (
  INSERT INTO presstime.copy AS c (kind, article_id, store, paths, unreached, appears_at)
  SELECT {{quote .Kind}}, article_id, store, coalesce(paths, '{}'), coalesce(unreached, '{}'), appears_at
  FROM json_to_recordset({{quote .Rows}}) AS r (article_id bigint, store text, paths text[], unreached text[], appears_at timestamptz)
  WHERE EXISTS (SELECT FROM presstime.kind WHERE kind = {{quote .Kind}})
  ORDER BY article_id
  ON CONFLICT (kind, article_id) DO UPDATE SET
    store      = excluded.store,
    paths      = CASE WHEN c.store = excluded.store THEN c.paths || ARRAY(SELECT path FROM unnest(excluded.paths) path WHERE path <> ALL (c.paths))
                      ELSE excluded.paths END,
    unreached  = excluded.unreached,
    appears_at = least(c.appears_at, excluded.appears_at)
  RETURNING 1
)
SELECT count(*) FROM stored

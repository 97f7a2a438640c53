-- A trigger can undo a write without an error, by returning NULL or the old row. A batch checks for that
-- before it records anything as done.

-- Times are rounded, as a column of the application's may keep whole seconds.
CREATE OR REPLACE FUNCTION presstime.stored_article(article_id bigint) RETURNS TABLE (table_name text, digest bigint, row_version xid)
  LANGUAGE sql STABLE AS $$
SELECT 'ap_article', hashtextextended(ROW(a.title, a.author_id, a.channel_id, a.layout, a.images, a.labels,
                                          presstime.instant(a.publish_time)::timestamptz(0))::text, 0), a.xmin
FROM ap_article a WHERE a.id = stored_article.article_id
UNION ALL
SELECT 'ap_article_config', hashtextextended(ROW(c.is_down)::text, 0), c.xmin
FROM ap_article_config c WHERE c.article_id = stored_article.article_id
UNION ALL
SELECT 'ap_article_content', hashtextextended(ROW(c.content)::text, 0), c.xmin
FROM ap_article_content c WHERE c.article_id = stored_article.article_id
$$;
COMMENT ON FUNCTION presstime.stored_article IS 'For each of an article''s rows, a hash of the values that publishing writes.';

CREATE OR REPLACE FUNCTION presstime.article_digests(batch presstime.checked_news[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT coalesce(jsonb_object_agg(stored.table_name || b.article_id, stored.digest), '{}')
          FROM unnest(batch) b, presstime.stored_article(b.article_id) stored WHERE b.article_id IS NOT NULL);
END
$$;
COMMENT ON FUNCTION presstime.article_digests IS 'What a batch''s articles hold before it writes them.';

CREATE OR REPLACE FUNCTION presstime.require_articles_written(batch presstime.checked_news[], earlier jsonb) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  before_insert_or_update constant integer := 1 + 2 + 4 + 16; -- the bits of tgtype
  veto text;
BEGIN
  PERFORM presstime.assert(NOT EXISTS (SELECT FROM unnest(batch) b JOIN wm_news n ON n.id = b.id WHERE n.status IN (4, 8) OR coalesce(n.article_id, 0) = 0),
                           'a trigger or policy on wm_news kept its status from changing');

  SELECT min(format('a trigger or policy on %s kept %s from being written', wanted.table_name, wanted.what)) INTO veto
  FROM unnest(batch) b JOIN wm_news n ON n.id = b.id
  CROSS JOIN LATERAL (VALUES
    ('ap_article', 'the article', ROW(n.title, b.author_id, n.channel_id, n.type, n.images, n.labels, b.published_at::timestamptz(0))::text),
    ('ap_article_config', 'is_down', ROW(b.down::integer)::text),
    ('ap_article_content', 'the text', ROW(n.content)::text)) wanted (table_name, what, row_text)
  LEFT JOIN LATERAL (SELECT * FROM presstime.stored_article(n.article_id) s WHERE s.table_name = wanted.table_name OFFSET 0) stored ON true
  WHERE CASE
    WHEN stored.digest IS NULL THEN true
    WHEN stored.digest = hashtextextended(wanted.row_text, 0) THEN false
    WHEN wanted.what = 'is_down' AND b.down THEN true -- a takedown always wins
    WHEN stored.digest IS DISTINCT FROM (earlier ->> (wanted.table_name || n.article_id))::bigint THEN false -- a trigger edited the new values
    -- The row is as it was. That is right only if a trigger cleans all that is written, and made the old values of the new.
    ELSE NOT (stored.row_version = pg_current_xact_id()::xid AND EXISTS (
      SELECT FROM pg_catalog.pg_trigger t
      WHERE t.tgrelid = wanted.table_name::regclass AND t.tgtype & before_insert_or_update = before_insert_or_update))
    END;
  PERFORM presstime.assert(veto IS NULL, veto);
END
$$;
COMMENT ON FUNCTION presstime.require_articles_written IS 'Fails a batch of which a write had no effect.';

-- A trigger can undo a write without an error, by returning NULL or the old row. A batch checks for that
-- before it records anything as done.

CREATE OR REPLACE FUNCTION presstime.require_articles_written(batch presstime.checked_news[]) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  veto text;
BEGIN
  SELECT min(CASE
    WHEN n.status IN (4, 8) OR coalesce(n.article_id, 0) = 0 THEN 'wm_news kept its status from changing'
    WHEN (SELECT true FROM ap_article a WHERE a.id = n.article_id) IS NULL THEN 'ap_article kept the article from being written'
    WHEN (SELECT true FROM ap_article_config c WHERE c.article_id = n.article_id AND (c.is_down = 1 OR NOT b.down)) IS NULL
      THEN 'ap_article_config kept the switches from being written'
    WHEN (SELECT true FROM ap_article_content c WHERE c.article_id = n.article_id) IS NULL THEN 'ap_article_content kept the text from being written'
    END)
  INTO veto FROM unnest(batch) b JOIN wm_news n ON n.id = b.id;
  PERFORM presstime.assert(veto IS NULL, 'a trigger or policy on ' || veto);
END
$$;
COMMENT ON FUNCTION presstime.require_articles_written IS 'Fails a batch unless its news is published, its articles exist, and those that are to be down are.';

-- A row that stays as it was is right if a trigger has cleaned the new values into the old. Only an upsert's
-- "excluded" has the values after that cleaning, and RETURNING cannot see it. So they pass through a setting.
CREATE OR REPLACE FUNCTION presstime.note_conflict(table_name text, article_id bigint, old_values text, new_values text) RETURNS boolean
  LANGUAGE plpgsql AS $$
DECLARE
  setting constant text := 'presstime.conflicts_' || table_name;
  note    constant text := format(',"%s":[%s,%s]', article_id, hashtextextended(old_values, 0), hashtextextended(new_values, 0));
BEGIN
  RETURN set_config(setting, concat(current_setting(setting, true), note), true) IS NOT NULL;
END
$$;
COMMENT ON FUNCTION presstime.note_conflict IS 'Notes hashes of what a row holds and of what an upsert is about to write, for require_updates_made.';

CREATE OR REPLACE FUNCTION presstime.require_updates_made(batch presstime.checked_news[], written jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  table_name text;
  what       text;
  conflicts  jsonb;
BEGIN
  FOR table_name, what IN VALUES ('ap_article', 'the article'), ('ap_article_config', 'the switches'), ('ap_article_content', 'the text') LOOP
    conflicts := concat('{', ltrim(current_setting('presstime.conflicts_' || table_name, true), ','), '}');
    PERFORM set_config('presstime.conflicts_' || table_name, '', true);
    PERFORM presstime.assert(false, format('a trigger or policy on %s kept %s from being written', table_name, what))
    FROM unnest(batch) b,
         LATERAL (SELECT conflicts -> b.article_id::text -> 0 AS was, conflicts -> b.article_id::text -> 1 AS wanted) noted,
         LATERAL (SELECT coalesce(written -> (table_name || b.article_id), was) AS stored) result
    WHERE stored IS NULL OR (stored = was AND wanted <> was);
  END LOOP;
END
$$;
COMMENT ON FUNCTION presstime.require_updates_made IS 'Fails a batch of which a row had to change and did not. written has a hash of each row that the upserts returned.';

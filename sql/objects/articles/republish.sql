-- Publishing news again, after an edit.

-- Rows that are gone were deleted, which is a hide too. So is a date to come.
CREATE OR REPLACE FUNCTION presstime.before_republish(article_id bigint, disabled boolean) RETURNS SETOF presstime.article_before LANGUAGE sql STABLE AS $$
SELECT before_republish.article_id,
       (c.is_down = 0 AND c.is_delete = 0 AND a.dated IS NOT NULL) IS TRUE,
       lifted,
       disabled OR NOT lifted AND (c.is_down = 0 AND a.dated IS NOT NULL) IS NOT TRUE,
       NOT lifted AND (c.is_delete <> 0) IS TRUE,
       presstime.is_postdated(before_republish.article_id, a.dated)
FROM (SELECT) one
LEFT JOIN (SELECT id, coalesce(presstime.instant(publish_time), '-infinity') AS dated FROM ap_article) a ON a.id = before_republish.article_id
LEFT JOIN (SELECT x.article_id, coalesce(is_down, 0) AS is_down, coalesce(is_delete, 0) AS is_delete FROM ap_article_config x) c ON c.article_id = before_republish.article_id
LEFT JOIN presstime.article v ON v.article_id = before_republish.article_id,
LATERAL (SELECT NOT disabled AND v.up_at_publish IS TRUE AS lifted) editors
$$;
COMMENT ON FUNCTION presstime.before_republish IS 'What would hide an article after its next publish.';

CREATE OR REPLACE FUNCTION presstime.stays_hidden(article_id bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN coalesce(article_id, 0) <> 0 AND (SELECT was.down OR was.deleted OR was.postdated FROM presstime.before_republish(stays_hidden.article_id, false) was);
END
$$;
COMMENT ON FUNCTION presstime.stays_hidden IS 'Whether an article would be hidden after its next publish, though its news has enable 1.';

-- Counters stay as they are, and a row that is gone is made again. In the layout wm, an article also keeps its comments and
-- forwarding, and the names of a user or channel that is gone. A correction made through the api keeps those two switches too.
-- Whatever hides an article stays, but for switches that its editors have lifted since.
CREATE OR REPLACE FUNCTION presstime.update_articles(batch presstime.checked_news[], watched boolean) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  wm          constant boolean := presstime.layout() = 'wm';
  config_ids  constant bigint[] := presstime.new_ids('ap_article_config', cardinality(batch));
  content_ids constant bigint[] := presstime.new_ids('ap_article_content', cardinality(batch));
  corrections constant jsonb := (SELECT coalesce(jsonb_object_agg(b.article_id, c.keep_date), '{}') -- whether each article keeps its date
                                 FROM unnest(batch) b, LATERAL (SELECT keep_date FROM presstime.correction WHERE news_id = b.id OFFSET 0) c); -- a join may read them all
  before      presstime.article_before[];
  written     jsonb;
BEGIN
  -- The locks make a hide that is under way commit first, or wait.
  PERFORM (SELECT true FROM ap_article a WHERE a.id = b.article_id FOR NO KEY UPDATE),
          (SELECT true FROM ap_article_config c WHERE c.article_id = b.article_id FOR NO KEY UPDATE),
          (SELECT true FROM ap_article_content c WHERE c.article_id = b.article_id FOR NO KEY UPDATE)
  FROM (SELECT article_id FROM unnest(batch) ORDER BY 1) b;
  before := ARRAY(SELECT was FROM unnest(batch) b, presstime.before_republish(b.article_id, b.down) was);

  INSERT INTO presstime.article AS a (article_id, version, revisions, updated_at, first_publish_time)
  SELECT b.article_id, 1, 1, now(), coalesce((SELECT presstime.instant(publish_time) FROM ap_article WHERE id = b.article_id), b.published_at)
  FROM unnest(batch) b ORDER BY b.article_id
  ON CONFLICT (article_id) DO UPDATE SET revisions = a.revisions + 1, updated_at = now();
  PERFORM presstime.keep_revisions(batch);
  SET CONSTRAINTS presstime.announce_changes DEFERRED;

  -- Each WHERE is true. With RETURNING, it gathers the evidence for require_updates_made.
  WITH news AS (
    UPDATE wm_news n SET status = 9, article_id = b.article_id
    FROM unnest(batch) WITH ORDINALITY b WHERE n.id = b.id
    RETURNING b.*, n.title, n.channel_id, n.type, n.images, n.labels, n.created_time, n.content,
              (before[b.ordinality]).down AS stays_down, (before[b.ordinality]).deleted AS stays_deleted,
              CASE WHEN corrections -> b.article_id::text = 'true' OR (before[b.ordinality]).postdated
                   THEN (SELECT presstime.instant(a.publish_time) FROM ap_article a WHERE a.id = b.article_id) END AS kept_date
  ), new_articles AS (
    INSERT INTO ap_article AS a (id, title, author_id, author_name, channel_id, channel_name, layout, images, labels,
                                 created_time, publish_time, flag, likes, collection, comment, views, sync_status, origin)
    OVERRIDING SYSTEM VALUE
    SELECT article_id, title, author_id, author_name, channel_id, channel_name, type, images, labels,
           created_time, coalesce(kept_date, published_at), 0, 0, 0, 0, 0, 0, 0
    FROM news
    ON CONFLICT (id) DO UPDATE SET
      (title, author_id, channel_id, layout, images, labels, created_time, publish_time) =
        (excluded.title, excluded.author_id, excluded.channel_id, excluded.layout, excluded.images, excluded.labels,
         excluded.created_time, excluded.publish_time),
      author_name  = coalesce(excluded.author_name, CASE WHEN wm THEN a.author_name END),
      channel_name = coalesce(excluded.channel_name, CASE WHEN wm THEN a.channel_name END)
    WHERE NOT watched OR presstime.note_conflict('ap_article', a.id,
      ROW(a.title, a.author_id, a.channel_id, a.layout, a.images, a.labels, a.publish_time, a.author_name, a.channel_name)::text,
      ROW(excluded.title, excluded.author_id, excluded.channel_id, excluded.layout, excluded.images, excluded.labels, excluded.publish_time,
          coalesce(excluded.author_name, CASE WHEN wm THEN a.author_name END),
          coalesce(excluded.channel_name, CASE WHEN wm THEN a.channel_name END))::text)
    RETURNING 'ap_article' || a.id AS key,
      ROW(a.title, a.author_id, a.channel_id, a.layout, a.images, a.labels, a.publish_time, a.author_name, a.channel_name)::text AS stored
  ), new_configs AS (
    INSERT INTO ap_article_config AS c (id, article_id, is_comment, is_forward, is_delete, is_down) OVERRIDING SYSTEM VALUE
    SELECT config_ids[ordinality], article_id, 1, 1, stays_deleted::integer, stays_down::integer FROM news
    ON CONFLICT (article_id) DO UPDATE SET
      is_down    = excluded.is_down,
      is_delete  = CASE WHEN excluded.is_delete = 0 AND c.is_delete <> 0 THEN 0 ELSE c.is_delete END,
      is_comment = CASE WHEN wm OR corrections ? c.article_id::text THEN c.is_comment ELSE excluded.is_comment END,
      is_forward = CASE WHEN wm OR corrections ? c.article_id::text THEN c.is_forward ELSE excluded.is_forward END
    WHERE NOT watched OR presstime.note_conflict('ap_article_config', c.article_id,
      ROW(c.is_down, (c.is_delete <> 0) IS TRUE, CASE WHEN NOT (wm OR corrections ? c.article_id::text) THEN ROW(c.is_comment, c.is_forward) END)::text,
      ROW(excluded.is_down, (excluded.is_delete <> 0 AND c.is_delete <> 0) IS TRUE,
          CASE WHEN NOT (wm OR corrections ? c.article_id::text) THEN ROW(excluded.is_comment, excluded.is_forward) END)::text)
    RETURNING 'ap_article_config' || c.article_id,
      ROW(c.is_down, (c.is_delete <> 0) IS TRUE, CASE WHEN NOT (wm OR corrections ? c.article_id::text) THEN ROW(c.is_comment, c.is_forward) END)::text
  ), new_contents AS (
    INSERT INTO ap_article_content AS c (id, article_id, content) OVERRIDING SYSTEM VALUE
    SELECT content_ids[ordinality], article_id, content FROM news
    ON CONFLICT (article_id) DO UPDATE SET content = excluded.content
    WHERE NOT watched OR presstime.note_conflict('ap_article_content', c.article_id, ROW(c.content)::text, ROW(excluded.content)::text)
    RETURNING 'ap_article_content' || c.article_id, CASE WHEN watched THEN ROW(c.content)::text END
  )
  SELECT jsonb_object_agg(key, hashtextextended(stored, 0)) INTO written
  FROM (TABLE new_articles UNION ALL TABLE new_configs UNION ALL TABLE new_contents) returned WHERE watched;

  IF watched THEN
    PERFORM presstime.require_updates_made(batch, written);
  END IF;
  IF corrections <> '{}' THEN
    DELETE FROM presstime.correction c WHERE c.news_id = ANY (ARRAY(SELECT b.id FROM unnest(batch) b));
  END IF;

  IF cardinality(batch) > 0 THEN
    PERFORM presstime.note_change('up', ARRAY(SELECT was.article_id FROM unnest(before) was WHERE was.lifted));
    PERFORM presstime.note_change(CASE WHEN done.hidden THEN 'publish hidden' ELSE 'publish' END, array_agg(done.article_id), done.shown, news_ids => array_agg(done.id))
    FROM (SELECT b.id, b.article_id, (before[b.ordinality]).shown, (before[b.ordinality]).postdated AS hidden FROM unnest(batch) WITH ORDINALITY b) done
    GROUP BY done.hidden, done.shown;
    SET CONSTRAINTS presstime.announce_changes IMMEDIATE;
    SET CONSTRAINTS presstime.announce_changes DEFERRED;
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.update_articles IS 'The part of publish() for news that has been published before.';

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

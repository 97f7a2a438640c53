-- Every write that can hide, show or edit an article, by whoever makes it, is noted for announce_changes().
-- enable_seqscan is off, as a plan that was kept from when a table was small would read all of it.

CREATE OR REPLACE FUNCTION presstime.keep_url(article_id bigint, url text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO presstime.former_url (article_id, url)
  SELECT keep_url.article_id, keep_url.url
  WHERE keep_url.url <> ''
    AND keep_url.url IS DISTINCT FROM (SELECT f.url FROM presstime.former_url f WHERE f.article_id = keep_url.article_id ORDER BY f.id DESC LIMIT 1);
END
$$;
COMMENT ON FUNCTION presstime.keep_url IS 'Notes a static_url that an article loses.';

CREATE OR REPLACE FUNCTION presstime.keep_path() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
  old_date constant timestamptz[] := ARRAY[presstime.date_of(OLD.publish_time, OLD.created_time)];
BEGIN
  IF OLD.id IS NOT NULL AND OLD.static_url <> '' AND (OLD.id, OLD.static_url) IS DISTINCT FROM (NEW.id, NEW.static_url) THEN
    PERFORM presstime.keep_url(OLD.id, OLD.static_url);
  END IF;
  IF OLD.id IS DISTINCT FROM NEW.id THEN
    PERFORM presstime.note_change('hide', ARRAY[OLD.id], true, dates => old_date), presstime.note_change('show', ARRAY[NEW.id], false);
  ELSIF OLD.publish_time IS DISTINCT FROM NEW.publish_time THEN
    PERFORM presstime.note_change(CASE WHEN presstime.instant(NEW.publish_time) > clock_timestamp() THEN 'hide' ELSE 'show' END, ARRAY[NEW.id],
                                  EXISTS (SELECT FROM presstime.unhidden_articles u WHERE u.id = NEW.id), '{date}', old_date);
  ELSIF NEW.static_url <> '' AND NOT EXISTS (SELECT FROM presstime.visible_articles v WHERE v.id = NEW.id) THEN
    -- An application that builds pages of its own may finish one after the takedown.
    PERFORM presstime.queue_resyncs(ARRAY[NEW.id], true, hint_removals => false);
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.keep_path FROM PUBLIC;
COMMENT ON FUNCTION presstime.keep_path IS 'Follows a change of an article''s id, date or address.';

-- For each row, so that counting a view costs next to nothing. It lists no columns, as a BEFORE trigger may change them too.
CREATE OR REPLACE TRIGGER presstime_keep_path AFTER UPDATE ON ap_article FOR EACH ROW
  WHEN (OLD.id IS DISTINCT FROM NEW.id OR OLD.publish_time IS DISTINCT FROM NEW.publish_time OR OLD.static_url IS DISTINCT FROM NEW.static_url)
  EXECUTE FUNCTION presstime.keep_path();

CREATE OR REPLACE FUNCTION presstime.follow_edit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  was    constant jsonb := to_jsonb(OLD);
  stands constant jsonb := to_jsonb(NEW);
  parts  constant text[] := ARRAY(
    SELECT DISTINCT part
    FROM (VALUES ('title', 'title'), ('labels', 'labels'), ('images', 'covers'), ('layout', 'covers'),
                 ('author_id', 'author'), ('author_name', 'author'), ('channel_id', 'channel'), ('channel_name', 'channel')) seen (name, part)
    WHERE was -> name <> stands -> name);
BEGIN
  IF parts <> '{}' THEN
    PERFORM presstime.note_change('edit', ARRAY[NEW.id], edited => parts);
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_edit FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_edit IS 'Follows an edit of what readers see in ap_article.';

-- Rows are compared as JSON. A trigger that named the columns would keep them from being widened, and a function that did would then fail on open connections.
CREATE OR REPLACE TRIGGER presstime_article_edited AFTER UPDATE ON ap_article FOR EACH ROW
  WHEN (to_jsonb(OLD) - '{views, likes, comment, collection, static_url}'::text[] <> to_jsonb(NEW) - '{views, likes, comment, collection, static_url}'::text[])
  EXECUTE FUNCTION presstime.follow_edit();

CREATE OR REPLACE FUNCTION presstime.follow_content() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_variable
BEGIN
  IF TG_OP = 'DELETE' THEN
    PERFORM presstime.note_change('edit', ARRAY(SELECT article_id FROM old_rows), edited => '{text}');
  ELSE
    PERFORM presstime.note_change('edit', ARRAY(
      SELECT article_id
      FROM (SELECT article_id, hashtextextended(content, 0) AS hash FROM old_rows UNION ALL SELECT article_id, hashtextextended(content, 0) FROM new_rows) versions
      GROUP BY article_id, versions.hash HAVING count(*) = 1), edited => '{text}');
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_content FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_content IS 'Follows an edit of an article''s text, and its loss.';

CREATE OR REPLACE TRIGGER presstime_content_updated AFTER UPDATE ON ap_article_content
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_content();

CREATE OR REPLACE TRIGGER presstime_content_deleted AFTER DELETE ON ap_article_content
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_content();

-- Its config row may have gone in the same statement, so only one that is there can say that it was hidden.
-- One that is put back before the commit counts as edited.
CREATE OR REPLACE FUNCTION presstime.follow_articles() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
BEGIN
  PERFORM presstime.keep_url(id, static_url) FROM old_rows WHERE id IS NOT NULL;
  PERFORM presstime.note_change('hide', array_agg(gone.id), gone.was_shown, '{title, labels, covers, author, channel}', array_agg(gone.dated))
  FROM (SELECT o.id, presstime.date_of(o.publish_time, o.created_time) AS dated,
               (SELECT c.is_down <> 0 OR c.is_delete <> 0 FROM ap_article_config c WHERE c.article_id = o.id) IS NOT TRUE AS was_shown
        FROM old_rows o) gone
  GROUP BY gone.was_shown;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_articles FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_articles IS 'Follows the deletion of articles.';

CREATE OR REPLACE TRIGGER presstime_keep_path_of_deleted AFTER DELETE ON ap_article
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_articles();

CREATE OR REPLACE FUNCTION presstime.switches(is_down bigint, is_delete bigint) RETURNS integer IMMUTABLE PARALLEL SAFE
  RETURN (coalesce(is_down, 0) <> 0)::integer + 2 * (coalesce(is_delete, 0) <> 0)::integer;
COMMENT ON FUNCTION presstime.switches IS 'The two switches of a config row that hide its article, as a bit each.';

CREATE OR REPLACE FUNCTION presstime.follow_config() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  ids       bigint[];
  old_flags integer[];
  new_flags integer[];
BEGIN
  IF TG_OP = 'DELETE' THEN
    SELECT array_agg(o.article_id), array_agg(presstime.switches(o.is_down, o.is_delete)) INTO ids, old_flags FROM old_rows o;
  ELSE
    SELECT array_agg(changed.id), array_agg(changed.was), array_agg(changed.stands) INTO ids, old_flags, new_flags
    FROM (SELECT versions.id, min(versions.was) AS was, min(versions.stands) AS stands
          FROM (SELECT o.article_id AS id, presstime.switches(o.is_down, o.is_delete) AS was, NULL AS stands FROM old_rows o
                UNION ALL SELECT n.article_id, NULL, presstime.switches(n.is_down, n.is_delete) FROM new_rows n) versions
          GROUP BY versions.id) changed
    WHERE changed.was IS DISTINCT FROM changed.stands;
  END IF;
  PERFORM presstime.note_change(noted.what, array_agg(noted.id), noted.was_shown)
  FROM (SELECT c.id, CASE WHEN c.stands IS NULL OR c.stands & ~coalesce(c.was, 3) <> 0 THEN 'hide' ELSE 'show' END AS what,
               c.was IS NOT DISTINCT FROM 0 AS was_shown
        FROM unnest(ids, old_flags, new_flags) c (id, was, stands)) noted
  GROUP BY noted.what, noted.was_shown;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_config FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_config IS 'Follows a change of is_down or is_delete, and the loss of a config row.';

CREATE OR REPLACE TRIGGER presstime_config_updated AFTER UPDATE ON ap_article_config
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_config();

CREATE OR REPLACE TRIGGER presstime_config_deleted AFTER DELETE ON ap_article_config
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_config();

-- An article's three rows can come in any order, and in transactions that do not see each other. So each queues it,
-- unless its config hides it. Publishing comes through here too, and has written its events by then.
-- An import is not announced; a row that is put back is.
CREATE OR REPLACE FUNCTION presstime.follow_inserts() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  inserted bigint[];
  lowest   bigint;
BEGIN
  IF TG_TABLE_NAME = 'ap_article' THEN
    SELECT array_agg(id), min(id) INTO inserted, lowest FROM new_rows;
  ELSE
    SELECT array_agg(article_id), min(article_id) INTO inserted, lowest FROM new_rows;
  END IF;
  IF lowest <= (SELECT max(v.article_id) FROM presstime.article v) THEN
    PERFORM presstime.note_change(CASE TG_TABLE_NAME WHEN 'ap_article_content' THEN 'edit' ELSE 'show' END, ARRAY(
      SELECT given.id FROM unnest(inserted) given (id) WHERE (SELECT true FROM presstime.article v WHERE v.article_id = given.id)),
      CASE WHEN TG_TABLE_NAME <> 'ap_article_content' THEN false END, CASE TG_TABLE_NAME WHEN 'ap_article_content' THEN '{text}' ELSE '{}' END::text[]);
  END IF;
  IF lowest IS NULL OR NOT EXISTS (SELECT FROM presstime.kind WHERE keeps_copies) THEN
    RETURN NULL;
  ELSIF TG_TABLE_NAME = 'ap_article' THEN
    PERFORM presstime.queue_resyncs(ARRAY(SELECT id FROM new_rows WHERE static_url <> ''), true, hint_removals => false); -- they come with a page
  END IF;
  PERFORM presstime.queue_resyncs(ARRAY(
    SELECT given.id FROM unnest(inserted) given (id)
    WHERE (SELECT c.is_down <> 0 OR c.is_delete <> 0 FROM ap_article_config c WHERE c.article_id = given.id) IS NOT TRUE), false);
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_inserts FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_inserts IS 'Follows articles that the application inserts itself.';

CREATE OR REPLACE TRIGGER presstime_article_inserted AFTER INSERT ON ap_article
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_inserts();

CREATE OR REPLACE TRIGGER presstime_config_inserted AFTER INSERT ON ap_article_config
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_inserts();

CREATE OR REPLACE TRIGGER presstime_content_inserted AFTER INSERT ON ap_article_content
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_inserts();

-- It comes before, as nothing could name the rows afterwards. So the announcement has to wait, whatever SET CONSTRAINTS has said.
CREATE OR REPLACE FUNCTION presstime.follow_truncate() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
  SET CONSTRAINTS presstime.announce_changes DEFERRED;
  IF TG_TABLE_NAME = 'ap_article_content' THEN
    PERFORM presstime.note_change('edit', ARRAY(SELECT c.article_id FROM ap_article_content c), edited => '{text}');
    RETURN NULL;
  ELSIF TG_TABLE_NAME = 'ap_article' THEN
    PERFORM presstime.keep_url(a.id, a.static_url) FROM ap_article a WHERE a.id IS NOT NULL;
  END IF;
  PERFORM presstime.note_change('hide', array_agg(a.id), v.id IS NOT NULL, '{title, labels, covers, author, channel}', array_agg(presstime.date_of(a.publish_time, a.created_time)))
  FROM ap_article a LEFT JOIN presstime.visible_articles v ON v.id = a.id GROUP BY v.id IS NOT NULL;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_truncate FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_truncate IS 'Follows a TRUNCATE, which hides or empties every article.';

CREATE OR REPLACE TRIGGER presstime_article_truncated BEFORE TRUNCATE ON ap_article EXECUTE FUNCTION presstime.follow_truncate();

CREATE OR REPLACE TRIGGER presstime_config_truncated BEFORE TRUNCATE ON ap_article_config EXECUTE FUNCTION presstime.follow_truncate();

CREATE OR REPLACE TRIGGER presstime_content_truncated BEFORE TRUNCATE ON ap_article_content EXECUTE FUNCTION presstime.follow_truncate();

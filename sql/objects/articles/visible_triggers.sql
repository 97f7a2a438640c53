-- Every write that can hide or show an article, by whoever makes it, queues that article for pages and search.

CREATE OR REPLACE FUNCTION presstime.keep_first_date(article_id bigint, dated timestamptz) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO presstime.article (article_id, version, first_publish_time)
  VALUES (keep_first_date.article_id, 1, coalesce(dated, 'epoch')) ON CONFLICT DO NOTHING;
END
$$;
COMMENT ON FUNCTION presstime.keep_first_date IS 'Notes the date of an article that is redated or deleted, which leads to a page of which no sink has a record.';

CREATE OR REPLACE FUNCTION presstime.keep_url(article_id bigint, url text) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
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
  moved constant boolean := (OLD.id, OLD.publish_time) IS DISTINCT FROM (NEW.id, NEW.publish_time);
BEGIN
  IF OLD.id IS NOT NULL AND moved THEN
    PERFORM presstime.keep_first_date(OLD.id, coalesce(presstime.instant(OLD.publish_time), presstime.instant(OLD.created_time)));
  END IF;
  IF OLD.id IS NOT NULL AND OLD.static_url <> '' AND (OLD.id, OLD.static_url) IS DISTINCT FROM (NEW.id, NEW.static_url) THEN
    PERFORM presstime.keep_url(OLD.id, OLD.static_url);
  END IF;
  -- An application that builds pages of its own may finish one after the takedown.
  IF moved OR (NEW.static_url <> '' AND NOT EXISTS (SELECT FROM presstime.visible_articles v WHERE v.id = NEW.id)) THEN
    PERFORM presstime.queue_resyncs(ARRAY[OLD.id, NEW.id], true, hint_removals => moved);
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

CREATE OR REPLACE FUNCTION presstime.follow_articles() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF TG_OP = 'DELETE' THEN
    PERFORM presstime.keep_first_date(id, coalesce(presstime.instant(publish_time), presstime.instant(created_time))), presstime.keep_url(id, static_url)
    FROM old_rows WHERE id IS NOT NULL;
    PERFORM presstime.queue_resyncs(ARRAY(SELECT id FROM old_rows), true);
  ELSE -- The rows are about to go, and by then nothing could name them.
    PERFORM presstime.keep_first_date(id, coalesce(presstime.instant(publish_time), presstime.instant(created_time))), presstime.keep_url(id, static_url)
    FROM ap_article WHERE id IS NOT NULL;
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_articles FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_articles IS 'Follows the deletion of articles.';

CREATE OR REPLACE TRIGGER presstime_keep_path_of_deleted AFTER DELETE ON ap_article
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_articles();

CREATE OR REPLACE TRIGGER presstime_keep_path_of_truncated BEFORE TRUNCATE ON ap_article EXECUTE FUNCTION presstime.follow_articles();

CREATE OR REPLACE FUNCTION presstime.follow_config() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  changed bigint[];
BEGIN
  IF TG_OP = 'DELETE' THEN
    changed := ARRAY(SELECT article_id FROM old_rows);
  ELSE
    changed := ARRAY(
      SELECT article_id
      FROM (SELECT article_id, is_down, is_delete FROM old_rows UNION ALL SELECT article_id, is_down, is_delete FROM new_rows) versions
      GROUP BY article_id, coalesce(is_down, 0) = 0, coalesce(is_delete, 0) = 0 HAVING count(*) = 1);
  END IF;
  IF changed <> '{}' THEN
    PERFORM presstime.queue_resyncs(changed, true);
  END IF;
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
CREATE OR REPLACE FUNCTION presstime.follow_inserts() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  inserted bigint[];
BEGIN
  IF NOT EXISTS (SELECT FROM presstime.kind WHERE keeps_copies) OR NOT EXISTS (SELECT FROM new_rows) THEN
    RETURN NULL;
  ELSIF TG_TABLE_NAME = 'ap_article' THEN
    PERFORM presstime.queue_resyncs(ARRAY(SELECT id FROM new_rows WHERE static_url <> ''), true, hint_removals => false); -- they come with a page
    inserted := ARRAY(SELECT id FROM new_rows);
  ELSE
    inserted := ARRAY(SELECT article_id FROM new_rows);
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

CREATE OR REPLACE FUNCTION presstime.follow_truncate() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  PERFORM presstime.resync_hidden(); -- which reads ap_article
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_truncate FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_truncate IS 'Follows a TRUNCATE, which hides every article.';

CREATE OR REPLACE TRIGGER presstime_article_truncated AFTER TRUNCATE ON ap_article EXECUTE FUNCTION presstime.follow_truncate();

CREATE OR REPLACE TRIGGER presstime_config_truncated AFTER TRUNCATE ON ap_article_config EXECUTE FUNCTION presstime.follow_truncate();

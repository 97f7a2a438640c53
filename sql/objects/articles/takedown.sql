-- Taking articles down and putting them back up, at once.

CREATE OR REPLACE FUNCTION presstime.follow_enable() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
  target      bigint := coalesce(NEW.article_id, OLD.article_id); -- a form opened before the publish saves NULL
  down        boolean := coalesce(NEW.enable, 1) = 0;
  published   boolean := NEW.status IS NOT DISTINCT FROM 9;
  event_type  text := CASE WHEN down THEN 'article.down' ELSE 'article.up' END;
  gone        boolean;
  was_down    boolean;
  has_page    boolean;
  first_time  timestamptz;
  new_version bigint;
BEGIN
  IF NOT down AND (NOT published OR NEW.article_id IS NULL) THEN
    RETURN NULL; -- It comes up with its next publish.
  END IF;
  SELECT coalesce(presstime.instant(a.publish_time), presstime.instant(a.created_time), 'epoch'), coalesce(a.static_url, '') <> ''
  INTO first_time, has_page
  FROM ap_article a WHERE a.id = target;
  gone := NOT FOUND;
  -- The page and the document of a deleted article outlive it.
  IF gone AND NOT (down AND EXISTS (SELECT FROM presstime.article a WHERE a.article_id = target)) THEN
    RETURN NULL;
  END IF;

  SELECT c.is_down = 1 INTO was_down FROM ap_article_config c WHERE c.article_id = target FOR NO KEY UPDATE;
  IF NOT FOUND AND NOT gone THEN
    INSERT INTO ap_article_config (id, article_id, is_comment, is_forward, is_delete, is_down) OVERRIDING SYSTEM VALUE
    VALUES ((presstime.new_ids('ap_article_config', 1))[1], target, 1, 1, 0, down::integer);
  ELSIF was_down AND NOT published AND NOT has_page
        AND NOT EXISTS (SELECT FROM presstime.event e WHERE e.article_id = target AND e.type IN ('article.published', 'article.up')) THEN
    RETURN NULL; -- It never came up. is_down alone does not show that, as others write it too.
  ELSE
    UPDATE ap_article_config c SET is_down = down::integer WHERE c.article_id = target;
  END IF;

  INSERT INTO presstime.article AS a (article_id, version, first_publish_time) VALUES (target, 2, first_time)
  ON CONFLICT (article_id) DO UPDATE SET version = a.version + 1
  RETURNING a.version INTO new_version;

  IF presstime.wanted(event_type) THEN
    INSERT INTO presstime.event (type, article_id, data)
    VALUES (event_type, target,
            jsonb_build_object('newsId', NEW.id::text, 'articleId', target::text, 'version', new_version));
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_enable FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_enable IS 'Has is_down follow wm_news.enable, and tells the sinks. Down always applies; up only while the status is 9.';

CREATE OR REPLACE TRIGGER presstime_follow_enable AFTER UPDATE OF enable ON wm_news FOR EACH ROW
  WHEN (coalesce(NEW.article_id, OLD.article_id) IS NOT NULL AND (coalesce(OLD.enable, 1) = 0) <> (coalesce(NEW.enable, 1) = 0))
  EXECUTE FUNCTION presstime.follow_enable();

CREATE OR REPLACE FUNCTION presstime.keep_path() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  INSERT INTO presstime.article (article_id, version, first_publish_time)
  VALUES (OLD.id, 1, coalesce(presstime.instant(OLD.publish_time), presstime.instant(OLD.created_time), 'epoch'))
  ON CONFLICT DO NOTHING;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.keep_path FROM PUBLIC;
COMMENT ON FUNCTION presstime.keep_path IS 'Notes the time that fixes the path of a page before a client changes or deletes it, so that a takedown still finds the page.';

CREATE OR REPLACE TRIGGER presstime_keep_path AFTER UPDATE OF publish_time ON ap_article FOR EACH ROW
  WHEN (OLD.publish_time IS DISTINCT FROM NEW.publish_time) EXECUTE FUNCTION presstime.keep_path();

CREATE OR REPLACE TRIGGER presstime_keep_path_of_deleted AFTER DELETE ON ap_article FOR EACH ROW EXECUTE FUNCTION presstime.keep_path();

CREATE OR REPLACE FUNCTION presstime.require_takedown_trigger() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  owner name;
  cause text := 'the trigger presstime_follow_enable on wm_news.enable is missing or disabled: run `poller migrate`';
BEGIN
  SELECT pg_get_userbyid(p.proowner) INTO owner
  FROM pg_catalog.pg_trigger t JOIN pg_catalog.pg_proc p ON p.oid = t.tgfoid
  WHERE t.tgrelid = to_regclass('wm_news') AND t.tgname = 'presstime_follow_enable'
    AND t.tgattr[0] = (SELECT attnum FROM pg_catalog.pg_attribute WHERE attrelid = t.tgrelid AND attname = 'enable')
    AND t.tgenabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END::"char");
  IF FOUND THEN
    cause := coalesce(presstime.hidden_rows(to_regclass('ap_article'), '{SELECT}', owner),
                      presstime.hidden_rows(to_regclass('ap_article_config'), '{SELECT, UPDATE}', owner));
  END IF;
  IF cause IS NOT NULL THEN
    RAISE SQLSTATE '55PT0' USING MESSAGE = 'no article can be taken down or put back up, as ' || cause;
  END IF;
  RETURN true;
END
$$;
COMMENT ON FUNCTION presstime.require_takedown_trigger IS 'Fails a statement that would set wm_news.enable to no effect.';

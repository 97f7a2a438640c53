-- Taking articles down and putting them back up, at once.

CREATE OR REPLACE FUNCTION presstime.set_down(target bigint, news_id bigint, down boolean, published boolean) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  event_type  constant text := CASE WHEN down THEN 'article.down' ELSE 'article.up' END;
  gone        boolean;
  has_config  boolean;
  was_down    boolean;
  has_page    boolean;
  first_time  timestamptz;
  new_version bigint;
BEGIN
  SELECT coalesce(presstime.instant(a.publish_time), presstime.instant(a.created_time), 'epoch'), coalesce(a.static_url, '') <> ''
  INTO first_time, has_page
  FROM ap_article a WHERE a.id = target;
  gone := NOT FOUND;
  -- Receivers of events may still show an article that was deleted.
  IF gone AND NOT (down AND EXISTS (SELECT FROM presstime.article a WHERE a.article_id = target)) THEN
    RETURN;
  END IF;

  SELECT c.is_down = 1 INTO was_down FROM ap_article_config c WHERE c.article_id = target FOR NO KEY UPDATE;
  has_config := FOUND;
  IF was_down AND NOT published AND NOT has_page
     AND NOT EXISTS (SELECT FROM presstime.former_url f WHERE f.article_id = target)
     AND NOT EXISTS (SELECT FROM presstime.event e WHERE e.article_id = target AND e.type IN ('article.published', 'article.up')) THEN
    RETURN; -- It never came up. is_down alone does not show that, as others write it too.
  END IF;

  -- The event comes first, so that the triggers on the config row find it and add none.
  INSERT INTO presstime.article AS a (article_id, version, first_publish_time) VALUES (target, 2, first_time)
  ON CONFLICT (article_id) DO UPDATE SET version = a.version + 1
  RETURNING a.version INTO new_version;
  IF presstime.wanted(event_type) THEN
    INSERT INTO presstime.event (type, article_id, data)
    VALUES (event_type, target, jsonb_build_object('newsId', news_id::text, 'articleId', target::text, 'version', new_version));
    PERFORM presstime.hint('deliver');
  END IF;

  IF has_config THEN
    UPDATE ap_article_config c SET is_down = down::integer WHERE c.article_id = target;
  ELSIF NOT gone THEN
    INSERT INTO ap_article_config (id, article_id, is_comment, is_forward, is_delete, is_down) OVERRIDING SYSTEM VALUE
    VALUES ((presstime.new_ids('ap_article_config', 1))[1], target, 1, 1, 0, down::integer);
  END IF;
  PERFORM presstime.assert(NOT (down AND presstime.is_up(target)),
                           format('a trigger or policy on ap_article_config kept is_down of the article %s from becoming 1', target));
END
$$;
COMMENT ON FUNCTION presstime.set_down IS 'Takes an article down or puts it back up, with the rights of its caller, and tells the sinks.';

CREATE OR REPLACE FUNCTION presstime.is_up(article_id bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (SELECT FROM ap_article a LEFT JOIN ap_article_config c ON c.article_id = a.id
                 WHERE a.id = is_up.article_id AND coalesce(c.is_down, 0) = 0);
END
$$;
COMMENT ON FUNCTION presstime.is_up IS 'Whether a takedown has yet to reach an article. Its date, is_delete or the lack of a config row may hide it meanwhile, but not for good.';

CREATE OR REPLACE FUNCTION presstime.follow_enable() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  target    constant bigint := coalesce(nullif(NEW.article_id, 0), OLD.article_id); -- a form opened before the publish saves none
  published constant boolean := NEW.status IS NOT DISTINCT FROM 9;
BEGIN
  IF coalesce(NEW.enable, 1) <> 0 THEN
    -- Or else it comes up with its next publish. The setting is how an editor asks for the version that was published last.
    IF (published OR current_setting('presstime.any_status', true) = 'on') AND NEW.article_id <> 0 THEN
      PERFORM presstime.set_down(target, NEW.id, false, true);
    END IF;
  ELSIF coalesce(OLD.enable, 1) <> 0 OR presstime.is_up(target) THEN -- an imported row may be 0 already, and up
    PERFORM presstime.set_down(target, NEW.id, true, published);
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_enable FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_enable IS 'Has is_down follow wm_news.enable. Down always applies; up only while the status is 9.';

CREATE OR REPLACE TRIGGER presstime_follow_enable AFTER UPDATE OF enable ON wm_news FOR EACH ROW
  WHEN (coalesce(NEW.article_id, OLD.article_id) IS NOT NULL AND (OLD.enable = 0 OR NEW.enable = 0))
  EXECUTE FUNCTION presstime.follow_enable();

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

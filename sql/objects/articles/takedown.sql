-- Taking articles down and putting them back up, at once.

CREATE OR REPLACE FUNCTION presstime.set_down(article_ids bigint[], news_ids bigint[], down boolean) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  unconfigured bigint[];
  still_up     bigint;
BEGIN
  IF coalesce(article_ids, '{}') = '{}' THEN
    RETURN;
  END IF;
  unconfigured := ARRAY(
    SELECT given.id FROM (SELECT DISTINCT unnest(article_ids) AS id ORDER BY 1) given
    WHERE CASE WHEN (SELECT true FROM ap_article_config c WHERE c.article_id = given.id FOR NO KEY UPDATE) IS NULL
               THEN (SELECT true FROM ap_article a WHERE a.id = given.id) END);

  -- The switches and the word of the editors are announced together, whatever SET CONSTRAINTS has said.
  SET CONSTRAINTS presstime.announce_changes DEFERRED;
  IF down THEN
    UPDATE ap_article_config c SET is_down = 1 WHERE c.article_id = ANY (article_ids) AND c.is_down IS DISTINCT FROM 1;
  ELSE
    UPDATE ap_article_config c SET is_down = 0, is_delete = 0 WHERE c.article_id = ANY (article_ids) AND (c.is_down <> 0 OR c.is_delete <> 0);
  END IF;
  IF unconfigured <> '{}' THEN
    INSERT INTO ap_article_config (id, article_id, is_comment, is_forward, is_delete, is_down) OVERRIDING SYSTEM VALUE
    SELECT made.id, made.article_id, 1, 1, 0, down::integer
    FROM unnest(presstime.new_ids('ap_article_config', cardinality(unconfigured)), unconfigured) made (id, article_id);
  END IF;
  PERFORM presstime.note_change(CASE WHEN down THEN 'down' ELSE 'up' END, article_ids, CASE WHEN NOT down AND news_ids <> '{}' THEN false END, news_ids => news_ids);

  IF down THEN
    still_up := (presstime.still_up(article_ids))[1];
    PERFORM presstime.assert(still_up IS NULL, format('a trigger or policy on ap_article_config kept is_down of the article %s from becoming 1', still_up));
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.set_down IS 'Takes articles down, or lifts both their switches, with the rights of its caller. news_ids has the news whose enable has changed, for each or for none.';

CREATE OR REPLACE FUNCTION presstime.still_up(article_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_variable
BEGIN
  RETURN ARRAY(SELECT given.id FROM unnest(article_ids) given (id)
               WHERE CASE WHEN (SELECT c.is_down <> 0 FROM ap_article_config c WHERE c.article_id = given.id) IS NOT TRUE
                          THEN (SELECT true FROM ap_article a WHERE a.id = given.id) END);
END
$$;
COMMENT ON FUNCTION presstime.still_up IS 'Those that a takedown has yet to reach. A date, is_delete or the lack of a config row may hide one meanwhile, but not for good.';

CREATE OR REPLACE FUNCTION presstime.is_up(article_id bigint) RETURNS boolean STABLE RETURN presstime.still_up(ARRAY[article_id]) <> '{}';
COMMENT ON FUNCTION presstime.is_up IS 'still_up() for one article.';

CREATE OR REPLACE FUNCTION presstime.follow_news() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  flip record;
BEGIN
  IF NOT EXISTS (SELECT FROM old_rows o WHERE o.enable = 0 UNION ALL SELECT FROM new_rows n WHERE n.enable = 0) THEN
    RETURN NULL;
  END IF;
  -- Rows are paired by grouping: a join would keep the plan that suited one row. The setting is how an editor asks for the version that was published last.
  FOR flip IN
    SELECT news.down, news.down OR news.published OR current_setting('presstime.any_status', true) = 'on' AS at_once, array_agg(news.id) AS ids,
           array_agg(news.id) FILTER (WHERE news.article IS NOT NULL) AS news_ids, array_agg(news.article) FILTER (WHERE news.article IS NOT NULL) AS articles
    FROM (SELECT v.id, bool_or(v.down) AS down, bool_or(v.published) AS published,
                 coalesce(min(v.article), CASE WHEN bool_or(v.down) THEN min(v.former) END)::bigint AS article -- a form opened before the publish saves none
          FROM (SELECT n.id::bigint, coalesce(n.enable, 1) = 0 AS down, NULL AS was_down, n.status IS NOT DISTINCT FROM 9 AS published,
                       nullif(n.article_id, 0) AS article, NULL AS former FROM new_rows n
                UNION ALL SELECT o.id, NULL, coalesce(o.enable, 1) = 0, NULL, NULL, nullif(o.article_id, 0) FROM old_rows o) v
          GROUP BY v.id HAVING bool_or(v.down) <> coalesce(bool_or(v.was_down), false)) news
    GROUP BY 1, 2 ORDER BY 1
  LOOP
    IF flip.at_once THEN
      PERFORM presstime.set_down(flip.articles, flip.news_ids, flip.down);
    ELSE -- Only enable may have hidden it so far.
      PERFORM presstime.set_down(ARRAY(
        SELECT up.id FROM unnest(presstime.still_up(flip.articles)) up (id)
        WHERE (SELECT bool_and(n.id = ANY (flip.ids)) FROM wm_news n WHERE n.article_id = up.id AND coalesce(n.enable, 1) <> 0)), '{}', true);
    END IF;
    IF NOT flip.down THEN -- An article that is gone comes up with its next publish too.
      PERFORM presstime.note_change('up later', ARRAY(
        SELECT given.id FROM unnest(flip.articles) given (id) WHERE flip.at_once IS NOT TRUE OR (SELECT true FROM ap_article a WHERE a.id = given.id) IS NULL));
    END IF;
    INSERT INTO presstime.audit (actor, action, news_id, detail)
    SELECT session_user, CASE WHEN flip.down THEN 'down' ELSE 'up' END, unnest(flip.ids), CASE WHEN flip.at_once THEN 'in SQL' ELSE 'in SQL, for its next publish' END
    WHERE current_setting('presstime.on_timeline', true) IS DISTINCT FROM 'on';
  END LOOP;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_news FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_news IS 'Has the switches follow a change of wm_news.enable. Down always applies; up at once only while the status is 9.';

CREATE OR REPLACE TRIGGER presstime_follow_news AFTER UPDATE ON wm_news
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.follow_news();

CREATE OR REPLACE FUNCTION presstime.follow_enable() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  target constant bigint := coalesce(nullif(NEW.article_id, 0), OLD.article_id);
BEGIN
  IF presstime.is_up(target) THEN
    PERFORM presstime.set_down(ARRAY[target], ARRAY[NEW.id::bigint], true);
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_enable FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_enable IS 'Sets is_down when 0 is written over an enable that is 0 already, as that of an imported row may be.';

CREATE OR REPLACE TRIGGER presstime_follow_enable AFTER UPDATE OF enable ON wm_news FOR EACH ROW
  WHEN (OLD.enable = 0 AND NEW.enable = 0 AND coalesce(NEW.article_id, OLD.article_id) IS NOT NULL) EXECUTE FUNCTION presstime.follow_enable();

CREATE OR REPLACE FUNCTION presstime.follow_link() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  left_behind bigint[];
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    left_behind := ARRAY(SELECT DISTINCT down.article_id FROM wm_news down WHERE down.enable = 0 AND down.article_id <> 0);
    left_behind := ARRAY(SELECT linked.id FROM unnest(left_behind) linked (id) WHERE {{template "all_news_down" "linked.id"}});
  ELSIF OLD.article_id <> 0 AND coalesce({{template "all_news_down" "OLD.article_id"}}, OLD.enable = 0) THEN
    left_behind := ARRAY[OLD.article_id];
  END IF;
  PERFORM presstime.set_down(presstime.still_up(left_behind), '{}', true);
  IF NEW.enable = 0 AND presstime.is_up(NEW.article_id) THEN
    PERFORM presstime.queue_resyncs(ARRAY[NEW.article_id::bigint], true, hint_removals => false);
    PERFORM presstime.note_change('hide', ARRAY(SELECT v.article_id FROM presstime.article v WHERE v.article_id = NEW.article_id));
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_link FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_link IS 'Follows an article that only enable hides: from when its news comes, and past when that goes.';

CREATE OR REPLACE TRIGGER presstime_link_inserted AFTER INSERT ON wm_news FOR EACH ROW
  WHEN (NEW.enable = 0 AND NEW.article_id <> 0) EXECUTE FUNCTION presstime.follow_link();

CREATE OR REPLACE TRIGGER presstime_link_updated AFTER UPDATE OF article_id ON wm_news FOR EACH ROW
  WHEN (OLD.article_id IS DISTINCT FROM NEW.article_id AND (OLD.article_id <> 0 OR NEW.enable = 0)) EXECUTE FUNCTION presstime.follow_link();

CREATE OR REPLACE TRIGGER presstime_link_deleted AFTER DELETE ON wm_news FOR EACH ROW WHEN (OLD.article_id <> 0) EXECUTE FUNCTION presstime.follow_link();

CREATE OR REPLACE TRIGGER presstime_link_truncated BEFORE TRUNCATE ON wm_news EXECUTE FUNCTION presstime.follow_link();

CREATE OR REPLACE FUNCTION presstime.switch_article(article_id bigint, down boolean) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
  PERFORM presstime.require_takedown_trigger();
  UPDATE wm_news n SET enable = (NOT down)::integer WHERE n.article_id = switch_article.article_id AND (coalesce(n.enable, 1) = 0) <> down;
  PERFORM presstime.set_down(ARRAY[article_id], '{}', down);
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.switch_article FROM PUBLIC;
COMMENT ON FUNCTION presstime.switch_article IS 'Takes an article down or puts it back up, with any news that it has, whatever their status.';

CREATE OR REPLACE FUNCTION presstime.require_takedown_trigger() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  owner constant name := (SELECT pg_get_userbyid(proowner) FROM pg_catalog.pg_proc WHERE oid = to_regprocedure('presstime.follow_news()'));
  cause text;
BEGIN
  SELECT format('the trigger %s on %s is missing or disabled: run `poller migrate`', needed.name, needed.relation) INTO cause
  FROM (VALUES ('wm_news', 'presstime_follow_enable'), ('wm_news', 'presstime_follow_news'), ('presstime.change', 'announce_changes')) needed (relation, name)
  WHERE NOT EXISTS (
    SELECT FROM pg_catalog.pg_trigger t
    WHERE t.tgrelid = to_regclass(needed.relation) AND t.tgname = needed.name
      AND (t.tgattr[0] = (SELECT attnum FROM pg_catalog.pg_attribute WHERE attrelid = t.tgrelid AND attname = 'enable')) IS NOT FALSE
      AND t.tgenabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END::"char"));
  cause := coalesce(cause, presstime.hidden_rows(to_regclass('ap_article'), '{SELECT}', owner),
                    presstime.hidden_rows(to_regclass('ap_article_config'), '{SELECT, UPDATE}', owner));
  IF cause IS NOT NULL THEN
    RAISE SQLSTATE '55PT0' USING MESSAGE = 'no article can be taken down or put back up, as ' || cause;
  END IF;
  RETURN true;
END
$$;
COMMENT ON FUNCTION presstime.require_takedown_trigger IS 'Fails a statement that would set wm_news.enable to no effect.';

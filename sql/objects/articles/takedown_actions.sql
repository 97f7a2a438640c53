-- Takedowns at a set time. One belongs to the article, and outlives its news.

CREATE OR REPLACE FUNCTION presstime.takedowns_of(news_id bigint, article_id bigint) RETURNS SETOF presstime.takedown LANGUAGE sql STABLE AS $$
SELECT * FROM presstime.takedown t WHERE t.news_id = takedowns_of.news_id AND NOT t.news_deleted
UNION ALL
SELECT * FROM presstime.takedown t WHERE t.news_deleted AND t.article_ids @> ARRAY[takedowns_of.article_id]
$$;
COMMENT ON FUNCTION presstime.takedowns_of IS 'The takedown of a news, and any that its article has from a news that was deleted.';

CREATE OR REPLACE FUNCTION presstime.schedule_takedown(news_id bigint, at timestamptz) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  article bigint;
BEGIN
  IF isfinite(schedule_takedown.at) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE = 'a takedown needs a time; to cancel one, call presstime.cancel_takedown';
  END IF;
  SELECT nullif(n.article_id, 0) INTO article FROM wm_news n WHERE n.id = schedule_takedown.news_id FOR KEY SHARE;
  IF NOT FOUND THEN
    RAISE no_data_found USING MESSAGE = format('no row of wm_news has id %s', coalesce(news_id::text, 'NULL'));
  END IF;
  -- This replaces one that the article has from a deleted news. One for another article makes way, under a key that no news has.
  DELETE FROM presstime.takedown t WHERE t.news_deleted AND t.article_ids @> ARRAY[article];
  UPDATE presstime.takedown t SET news_id = -nextval('presstime.fallback_id') WHERE t.news_id = schedule_takedown.news_id AND t.news_deleted;
  INSERT INTO presstime.takedown (news_id, due_at, article_ids)
  VALUES (schedule_takedown.news_id, schedule_takedown.at, array_remove(ARRAY[article], NULL))
  ON CONFLICT ON CONSTRAINT takedown_pkey DO UPDATE SET due_at = excluded.due_at, set_at = excluded.set_at;
  DELETE FROM presstime.failure f WHERE f.kind = 'takedown' AND f.key = schedule_takedown.news_id::text;
  PERFORM presstime.hint('takedown');
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.schedule_takedown FROM PUBLIC;
COMMENT ON FUNCTION presstime.schedule_takedown IS 'Has the news taken down at a time, in place of any time that it had.';

CREATE OR REPLACE FUNCTION presstime.cancel_takedown(news_id bigint) RETURNS boolean
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  article   bigint;
  cancelled bigint[];
  existed   boolean;
BEGIN
  SELECT n.article_id INTO article FROM wm_news n WHERE n.id = cancel_takedown.news_id;
  cancelled := CASE WHEN FOUND THEN ARRAY(SELECT t.news_id FROM presstime.takedowns_of(news_id, article) t) ELSE ARRAY[news_id] END;
  DELETE FROM presstime.takedown t WHERE t.news_id = ANY (cancelled);
  existed := FOUND;
  DELETE FROM presstime.failure f WHERE f.kind = 'takedown' AND f.key = ANY (cancelled::text[]);
  RETURN existed;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.cancel_takedown FROM PUBLIC;
COMMENT ON FUNCTION presstime.cancel_takedown IS 'Cancels a scheduled takedown. False if there was none, as when it has been done.';

-- enable_seqscan is off, as a plan that was kept from when a table was small would read all of it.
CREATE OR REPLACE FUNCTION presstime.keep_takedown() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    UPDATE presstime.takedown t
    SET news_deleted = true, article_ids = ARRAY(SELECT unnest(t.article_ids) UNION SELECT n.article_id FROM wm_news n WHERE n.id = t.news_id AND n.article_id <> 0)
    WHERE NOT t.news_deleted;
    UPDATE presstime.release_member m SET deleted = true WHERE m.open;
  ELSE
    UPDATE presstime.takedown t
    SET news_deleted = NEW.id IS DISTINCT FROM OLD.id, article_ids = ARRAY(SELECT unnest(t.article_ids) UNION SELECT OLD.article_id WHERE OLD.article_id <> 0)
    WHERE t.news_id = OLD.id AND NOT t.news_deleted;
    UPDATE presstime.release_member m
    SET deleted = NEW.id IS DISTINCT FROM OLD.id, articles = ARRAY(SELECT unnest(m.articles) UNION SELECT OLD.article_id WHERE OLD.article_id <> 0)
    WHERE m.news_id = OLD.id AND m.open AND NOT m.deleted;
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.keep_takedown FROM PUBLIC;
COMMENT ON FUNCTION presstime.keep_takedown IS 'Notes the article of a scheduled takedown, or a member of a release, whose news is deleted, or no longer names it.';

CREATE OR REPLACE TRIGGER presstime_keep_takedown AFTER UPDATE OF id, article_id ON wm_news FOR EACH ROW
  WHEN (OLD.id IS DISTINCT FROM NEW.id OR (OLD.article_id <> 0 AND OLD.article_id IS DISTINCT FROM NEW.article_id))
  EXECUTE FUNCTION presstime.keep_takedown();

CREATE OR REPLACE TRIGGER presstime_keep_takedown_of_deleted AFTER DELETE ON wm_news FOR EACH ROW EXECUTE FUNCTION presstime.keep_takedown();

CREATE OR REPLACE TRIGGER presstime_keep_takedown_of_truncated BEFORE TRUNCATE ON wm_news EXECUTE FUNCTION presstime.keep_takedown();

-- The index on article_ids serves only bitmap scans, which publish() turns off. Any other scan reads every takedown.
CREATE OR REPLACE FUNCTION presstime.spare_new_articles() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = on SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  inserted bigint[];
BEGIN
  IF EXISTS (SELECT FROM presstime.takedown) THEN
    inserted := ARRAY(SELECT r.id FROM new_rows r);
    UPDATE presstime.takedown SET article_ids = ARRAY(SELECT unnest(article_ids) EXCEPT SELECT unnest(inserted))
    WHERE article_ids && inserted;
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.spare_new_articles FROM PUBLIC;
COMMENT ON FUNCTION presstime.spare_new_articles IS 'Keeps the takedown of a deleted article from another that takes its id, unless its news names that one.';

CREATE OR REPLACE TRIGGER presstime_spare_new_articles AFTER INSERT ON ap_article
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION presstime.spare_new_articles();

-- What readers may see, and how pages and search come to follow it.
-- enable_seqscan is off, as a plan that was kept from when a table was small would read all of it.

{{- /* Whether every news of the article with this id is down; NULL if it has none. A function with a subquery would not be inlined. */}}
{{- define "all_news_down"}}(SELECT bool_and(coalesce(n.enable, 1) = 0) FROM wm_news n WHERE n.article_id = {{.}}){{end}}

-- One with no config row is not whole yet. An import or a lagging consumer can leave is_down 0 under a news that is down.
CREATE OR REPLACE VIEW presstime.unhidden_articles WITH (security_invoker) AS
SELECT a.id, a.publish_time
FROM ap_article a
WHERE (SELECT coalesce(c.is_down, 0) = 0 AND coalesce(c.is_delete, 0) = 0 AND {{template "all_news_down" "a.id"}} IS NOT TRUE
       FROM ap_article_config c WHERE c.article_id = a.id);
GRANT SELECT ON presstime.unhidden_articles TO PUBLIC;
COMMENT ON VIEW presstime.unhidden_articles IS 'The articles that are visible, or will be at their date.';

-- Other applications write these rows ahead of their time.
CREATE OR REPLACE VIEW presstime.visible_articles WITH (security_invoker) AS
SELECT a.id FROM presstime.unhidden_articles a WHERE coalesce(a.publish_time, '-infinity') <= presstime.stored(now(), a.publish_time);
GRANT SELECT ON presstime.visible_articles TO PUBLIC;
COMMENT ON VIEW presstime.visible_articles IS 'The articles that the reader API, pages and search show.';

CREATE OR REPLACE FUNCTION presstime.is_visible(article_id bigint) RETURNS boolean
  LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
  RETURN EXISTS (SELECT FROM presstime.visible_articles v WHERE v.id = is_visible.article_id);
END
$$;
COMMENT ON FUNCTION presstime.is_visible IS 'Whether an article is in visible_articles, for roles that may not read its tables.';

-- The consumers of leadnews write is_down themselves, and may lag. So a published news outranks it.
CREATE OR REPLACE FUNCTION presstime.editors_have_up(article_id bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM ap_article a
    LEFT JOIN ap_article_config c ON c.article_id = a.id
    WHERE a.id = editors_have_up.article_id AND coalesce(c.is_delete, 0) = 0 AND {{template "all_news_down" "a.id"}} IS NOT TRUE
      AND (coalesce(c.is_down, 0) = 0 OR (SELECT bool_and(n.status = 9) FROM wm_news n WHERE n.article_id = a.id)));
END
$$;
COMMENT ON FUNCTION presstime.editors_have_up IS 'The state of an article that the format leadnews sends.';

-- A delivery sends the article as it is then, so one event of this transaction stands for all its changes.
-- The lock on a sink's row makes forget() wait, so that it leaves no delivery behind.
CREATE OR REPLACE FUNCTION presstime.queue_resyncs(article_ids bigint[], may_be_shown boolean, only_kind text DEFAULT NULL, hint_removals boolean DEFAULT true) RETURNS void
  LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
  sinks constant text[] := ARRAY(SELECT kind FROM presstime.kind WHERE coalesce(kind = only_kind, keeps_copies) FOR KEY SHARE);
  removes boolean;
BEGIN
  IF sinks = '{}' THEN
    RETURN;
  END IF;
  WITH changed AS MATERIALIZED (
    SELECT id, may_be_shown AND (SELECT true FROM presstime.visible_articles v WHERE v.id = given.id) IS NULL AS removal
    FROM (SELECT DISTINCT unnest(article_ids) AS id) given WHERE id IS NOT NULL
  ), events AS (
    INSERT INTO presstime.event (type, article_id, data)
    SELECT 'article.resync', id, jsonb_build_object('removal', removal) FROM changed
    WHERE only_kind IS NOT NULL OR NOT EXISTS (
      SELECT FROM presstime.event e
      WHERE e.article_id = changed.id AND e.xmin = pg_current_xact_id()::xid
        AND (NOT changed.removal OR e.type = 'article.down' OR e.data @> '{"removal": true}'))
    RETURNING id, at, data
  ), deliveries AS (
    INSERT INTO presstime.delivery (event_id, kind, due_at, next_attempt_at, removal)
    SELECT e.id, sink, e.at, e.at, (e.data -> 'removal')::boolean FROM events e, unnest(sinks) sink
  )
  SELECT bool_or((data -> 'removal')::boolean) INTO removes FROM events;
  IF removes AND hint_removals THEN
    PERFORM presstime.hint('deliver');
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.queue_resyncs IS 'Has pages and search, or one sink that is sent states, write or remove these articles. No other sink hears of it.';

CREATE OR REPLACE FUNCTION presstime.resync_hidden(only_kind text DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM presstime.kind WHERE keeps_copies) THEN
    PERFORM presstime.queue_resyncs(ARRAY(SELECT id::bigint FROM ap_article UNION SELECT article_id FROM presstime.article
                                          EXCEPT SELECT id FROM presstime.visible_articles), true, only_kind);
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.resync_hidden IS 'Has pages and search remove every article that is hidden or was deleted, and note the dates still to come.';

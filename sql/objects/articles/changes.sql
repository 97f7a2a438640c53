-- One way for a change of an article to get its version and its event, whoever makes it.
--
-- A statement only notes its change, which locks nothing. At the commit, announce_changes() locks the articles' rows of
-- presstime.article in the order of their ids, and announces what the whole transaction comes to. So locks are always
-- taken in one order: the news, the article's own rows, and last presstime.article.

CREATE OR REPLACE FUNCTION presstime.note_change(
  what text, article_ids bigint[], was_shown boolean DEFAULT NULL,
  edited text[] DEFAULT '{}', dates timestamptz[] DEFAULT '{}', news_ids bigint[] DEFAULT '{}'
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF article_ids <> '{}' THEN
    INSERT INTO presstime.change (what, article_ids, was_shown, edited, dates, news_ids) VALUES (what, article_ids, was_shown, edited, dates, news_ids);
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.note_change IS 'Notes a change of articles that has been made, for announce_changes(). The table change explains the arguments.';

-- A clock that was ahead may have dated it, and then readers have had it already. The clock may even go back during a publish.
CREATE OR REPLACE FUNCTION presstime.is_postdated(article_id bigint, dated timestamptz) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_variable
BEGIN
  IF (dated > clock_timestamp()) IS NOT TRUE THEN
    RETURN false;
  END IF;
  RETURN NOT EXISTS (SELECT FROM presstime.event e WHERE e.article_id = article_id AND (e.type = 'article.published' AND e.at >= dated) IS TRUE)
     AND NOT EXISTS (SELECT FROM wm_news n, LATERAL (SELECT kind, greatest(started_at, done_at) AS latest FROM presstime.done WHERE key = n.id::text OFFSET 0) h -- by its key, not by time
                     WHERE n.article_id = article_id AND h.kind = 'publish' AND h.latest >= dated);
END
$$;
COMMENT ON FUNCTION presstime.is_postdated IS 'Whether an article waits for a date, which is then later than any publish of it.';

-- A row of presstime.article is made when its article first changes. Its date then leads to a page of which no sink has a record.
CREATE OR REPLACE FUNCTION presstime.lock_changed_articles() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO presstime.article AS v (article_id, version, first_publish_time)
  SELECT id, 1, dated FROM (
    SELECT id, coalesce(dated, (SELECT presstime.date_of(a.publish_time, a.created_time) FROM ap_article a WHERE a.id = noted.id)) AS dated
    FROM (SELECT DISTINCT ON (id) id, dated FROM (
            SELECT c.seq, unnest(c.article_ids) AS id, unnest(c.dates) AS dated FROM presstime.change c WHERE c.xid = pg_current_xact_id()) every
          ORDER BY id, dated IS NULL, seq) noted
    OFFSET 0) known -- or else each date would be looked up twice
  WHERE dated IS NOT NULL OR (SELECT true FROM presstime.article WHERE article_id = known.id)
  ORDER BY id
  ON CONFLICT (article_id) DO UPDATE SET shown = v.shown WHERE false;
END
$$;
COMMENT ON FUNCTION presstime.lock_changed_articles IS 'The part of announce_changes() that locks.';

-- The settings leave only lookups by key, as a plan that was kept from when a table was small would read all of it.
CREATE OR REPLACE FUNCTION presstime.announce_changes() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
  SET plan_cache_mode = force_generic_plan SET jit = off SET work_mem = '32MB' SET enable_seqscan = off SET enable_hashjoin = off AS $$
#variable_conflict use_column
DECLARE
  unannounced bigint[];
  switched    bigint[];
  urgent      boolean;
  restored    presstime.origin;
BEGIN
  IF NOT EXISTS (SELECT FROM presstime.change c WHERE c.xid = NEW.xid AND c.seq = NEW.seq) THEN
    RETURN NULL; -- an earlier call took it along
  END IF;
  IF presstime.outgrew_statistics() THEN
    SET LOCAL plan_cache_mode = force_custom_plan;
  END IF;
  PERFORM presstime.lock_changed_articles(), presstime.notice_restore();
  SELECT * INTO restored FROM presstime.origin ORDER BY least_version DESC LIMIT 1;

  WITH taken AS (
    DELETE FROM presstime.change c WHERE c.xid = NEW.xid RETURNING c.*
  ), noted AS (
    SELECT seq, what, was_shown, edited, what IN ('down', 'up', 'publish', 'publish hidden') AS by_editors,
           unnest(article_ids) AS id, unnest(news_ids) AS news_id
    FROM taken
  ), net AS (
    SELECT id, min(news_id) AS news_id, bool_or(by_editors) AS by_editors,
           bool_or(what IN ('down', 'up')) AS switched, bool_or(what = 'down') AS taken_down, bool_or(what IN ('hide', 'show')) AS direct,
           bool_or(what LIKE 'publish%') AS written, bool_or(what = 'resync') AS resynced, bool_or(what NOT IN ('edit', 'up later')) AS may_differ,
           max(seq) FILTER (WHERE what = 'publish') AS published_at, max(seq) FILTER (WHERE by_editors OR what IN ('hide', 'show')) AS last_at,
           max(seq) FILTER (WHERE what = 'up later') AS lift_at, max(seq) FILTER (WHERE by_editors OR what = 'hide') AS no_lift_at,
           -- A publish knows best how it was before, or else the first write that says.
           coalesce(bool_or(was_shown) FILTER (WHERE what LIKE 'publish%'), min(2 * seq + was_shown::integer) % 2 = 1) AS was_shown,
           string_agg(array_to_string(edited, ','), ',') FILTER (WHERE edited <> '{}') AS edited
    FROM noted GROUP BY id
  ), seen AS (
    -- Dates go by the clock, as another transaction may have published it since this one began. A publish's own may be rounded up.
    -- With no record of what was announced, a takedown is: older versions announced no other hide.
    SELECT net.*, dated, is_shown,
           coalesce(v.shown, CASE WHEN v.first_publish_time > now() AND presstime.is_postdated(id, v.first_publish_time) THEN false
                                  WHEN taken_down AND NOT is_shown THEN true ELSE net.was_shown END) AS was
    FROM net,
         LATERAL (SELECT shown, first_publish_time FROM presstime.article WHERE article_id = net.id OFFSET 0) v, -- a join may read them all
         -- The offset has each of these worked out once, and not wherever it is named.
         LATERAL (SELECT (SELECT coalesce(presstime.instant(u.publish_time), '-infinity') FROM presstime.unhidden_articles u WHERE u.id = net.id) AS dated OFFSET 0) u,
         LATERAL (SELECT CASE WHEN dated IS NULL THEN false WHEN published_at = last_at THEN true ELSE NOT presstime.is_postdated(id, dated) END AS is_shown OFFSET 0) s
  ), judged AS MATERIALIZED (
    SELECT *, CASE WHEN is_shown AND published_at IS NOT NULL THEN 'article.published'
                   WHEN is_shown AND NOT was THEN 'article.up'
                   WHEN was AND NOT is_shown THEN 'article.down'
                   WHEN is_shown AND (edited IS NOT NULL OR resynced) THEN 'article.updated' END AS type
    FROM seen
  ), stored AS (
    UPDATE presstime.article v SET
      -- Past any that a restore has lost. An article that was first published since has lost none, and counts on from 1.
      version       = CASE WHEN j.type IS NULL AND NOT j.written THEN v.version
                           WHEN v.version + 1 >= restored.least_version THEN v.version + 1
                           WHEN EXISTS (SELECT FROM presstime.event e WHERE e.article_id = j.id AND e.at >= restored.noticed_at AND e.data @> '{"version": 1}')
                           THEN v.version + 1 ELSE restored.least_version END,
      shown         = CASE WHEN j.was IS NOT NULL THEN j.is_shown END,
      appears_at    = CASE WHEN j.was IS NOT NULL AND NOT j.is_shown THEN j.dated END,
      up_at_publish = CASE WHEN j.lift_at > coalesce(j.no_lift_at, 0) THEN true ELSE v.up_at_publish AND j.no_lift_at IS NULL END,
      edited        = CASE WHEN j.written THEN '{}' WHEN j.edited IS NULL THEN v.edited
                           ELSE ARRAY(SELECT DISTINCT unnest(v.edited || string_to_array(j.edited, ','))) END
    FROM judged j WHERE v.article_id = j.id
    RETURNING j.id, j.type, v.version, j.by_editors, j.switched, j.direct, j.may_differ,
              coalesce(j.news_id, (SELECT min(n.id) FROM wm_news n WHERE n.article_id = j.id)) AS news_id
  ), events AS (
    INSERT INTO presstime.event (type, article_id, direct, data)
    SELECT type, id, NOT by_editors, jsonb_build_object('newsId', news_id::text, 'articleId', id::text, 'version', version) FROM stored
    WHERE type = ANY (ARRAY(SELECT t FROM unnest('{article.published, article.up, article.down, article.updated}'::text[]) t WHERE presstime.wanted(t)))
    ORDER BY id
    RETURNING type
  ), timeline AS (
    INSERT INTO presstime.audit (actor, action, news_id, detail)
    SELECT session_user, substr(type, length('article.') + 1), news_id, 'in SQL, by a write to the article' FROM stored
    WHERE direct AND NOT by_editors AND type IN ('article.up', 'article.down') AND news_id IS NOT NULL
  )
  SELECT ARRAY(SELECT id FROM stored WHERE type IS NULL AND may_differ),
         ARRAY(SELECT id FROM stored WHERE switched AND coalesce(type, '') NOT IN ('article.up', 'article.down')),
         EXISTS (SELECT FROM events WHERE type IN ('article.down', 'article.up'))
  INTO unannounced, switched, urgent;

  -- With no event, pages and search may still have a date to note, and the consumers of leadnews keep switches of their own.
  IF unannounced <> '{}' THEN
    PERFORM presstime.queue_resyncs(unannounced, true);
  END IF;
  IF switched <> '{}' THEN
    PERFORM presstime.queue_resyncs(switched, true, k.kind) FROM presstime.kind k WHERE k.follows_editors;
  END IF;
  IF urgent THEN
    PERFORM presstime.hint('deliver');
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.announce_changes FROM PUBLIC;
COMMENT ON FUNCTION presstime.announce_changes IS 'Gives each article that this transaction has changed for readers a new version, and one event.';

CREATE CONSTRAINT TRIGGER announce_changes AFTER INSERT ON presstime.change INITIALLY DEFERRED FOR EACH ROW
  EXECUTE FUNCTION presstime.announce_changes();

-- enable_seqscan is off, as a plan that was kept from when a table was small would read all of it.
CREATE OR REPLACE FUNCTION presstime.announce_dates(batch_size integer) RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  due constant bigint[] := ARRAY(SELECT v.article_id FROM presstime.article v WHERE v.appears_at <= now()
                                 ORDER BY v.appears_at LIMIT batch_size FOR NO KEY UPDATE SKIP LOCKED);
BEGIN
  PERFORM presstime.note_change('date', due);
  RETURN cardinality(due);
END
$$;
COMMENT ON FUNCTION presstime.announce_dates IS 'Announces a batch of the articles that were postdated, and whose date has come. Returns how many.';

CREATE OR REPLACE FUNCTION presstime.undone_edits(news_id bigint) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    SELECT edited.part
    FROM wm_news n JOIN presstime.article v ON v.article_id = n.article_id JOIN ap_article a ON a.id = n.article_id, unnest(v.edited) edited (part)
    WHERE n.id = undone_edits.news_id AND CASE edited.part
      WHEN 'title' THEN n.title::text IS DISTINCT FROM a.title::text
      WHEN 'labels' THEN n.labels::text IS DISTINCT FROM a.labels::text
      WHEN 'covers' THEN (n.images::text, n.type) IS DISTINCT FROM (a.images::text, a.layout)
      WHEN 'text' THEN n.content::text IS DISTINCT FROM (SELECT c.content::text FROM ap_article_content c WHERE c.article_id = a.id)
      WHEN 'author' THEN (SELECT b.name::text IS DISTINCT FROM a.author_name::text FROM presstime.byline b WHERE b.user_id = n.user_id ORDER BY b.id LIMIT 1)
      WHEN 'channel' THEN n.channel_id IS DISTINCT FROM a.channel_id
                          OR (SELECT c.name::text IS DISTINCT FROM a.channel_name::text FROM presstime.news_channel c WHERE c.id = n.channel_id LIMIT 1) END
    ORDER BY 1);
END
$$;
COMMENT ON FUNCTION presstime.undone_edits IS 'The parts of an article that were edited directly, and that publishing this news would write over.';

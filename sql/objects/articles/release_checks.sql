-- What would stop a release.
-- enable_seqscan is off, as a plan that was kept from when a table was small would read all of it.

CREATE OR REPLACE FUNCTION presstime.column_limits(tables regclass[]) RETURNS TABLE (relation regclass, name text, characters integer, bits integer)
  LANGUAGE sql STABLE AS $$
SELECT attrelid::regclass, attname::text,
       CASE WHEN atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN greatest(atttypmod - 4, 0) ELSE 0 END,
       CASE WHEN atttypid IN ('int2'::regtype, 'int4'::regtype) THEN attlen * 8 ELSE 0 END
FROM pg_catalog.pg_attribute WHERE attrelid = ANY (tables) AND attnum > 0 AND NOT attisdropped
$$;
COMMENT ON FUNCTION presstime.column_limits IS 'The characters that each column holds, and the bits of a narrow integer. 0 is no such limit.';

CREATE OR REPLACE FUNCTION presstime.release_problems(release_id bigint) RETURNS TABLE (news_id bigint, problem text)
  LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path FROM CURRENT
  SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off ROWS 1 AS $$
#variable_conflict use_variable
DECLARE
  widths constant jsonb := (SELECT jsonb_object_agg(CASE WHEN l.relation = 'ap_article'::regclass THEN 'ap_article.' ELSE 'ap_article_content.' END || l.name, l.characters)
                            FROM presstime.column_limits(ARRAY['ap_article', 'ap_article_content']::regclass[]) l WHERE l.characters > 0);
BEGIN
  PERFORM set_config('plan_cache_mode', 'force_custom_plan', true) WHERE presstime.outgrew_statistics();
  RETURN QUERY
  SELECT judged.id, judged.words FROM (
    SELECT m.news_id AS id,
           CASE WHEN n.id IS NULL OR m.deleted THEN 'deleted: take it out of the release'
                WHEN m.take_down THEN ''
                WHEN n.status = 9 THEN 'already published by something else: take it out of the release'
                ELSE concat_ws('; ',
                  CASE WHEN coalesce(n.status, 0) NOT IN (4, 8) THEN 'not approved: it is ' ||
                    CASE coalesce(n.status, 0) WHEN 0 THEN 'a draft' WHEN 1 THEN 'in review' WHEN 3 THEN 'in review' WHEN 2 THEN 'rejected'
                                               ELSE 'at the status ' || n.status END END,
                  checked.problem,
                  CASE WHEN checked.article_id IS NOT NULL THEN
                  (SELECT format('news %s has the same article', min(w.id)) FROM wm_news w
                   WHERE w.article_id = checked.article_id AND w.id <> n.id
                     AND (SELECT o.release_id FROM presstime.release_member o WHERE o.news_id = w.id AND o.open AND NOT o.take_down) = release_id
                   HAVING count(*) > 0) END,
                  CASE WHEN widths IS NOT NULL THEN (
                    SELECT string_agg(format('too long: %s characters, and %s holds %s', length(cell.value), cell.name, widths ->> cell.name), '; ')
                    FROM (VALUES ('ap_article.title', n.title::text), ('ap_article.labels', n.labels::text), ('ap_article.images', n.images::text),
                                 ('ap_article.author_name', checked.author_name), ('ap_article.channel_name', checked.channel_name),
                                 ('ap_article_content.content', n.content::text)) cell (name, value)
                    WHERE CASE WHEN widths ? cell.name THEN length(rtrim(cell.value)) > (widths ->> cell.name)::integer END) END)
           END AS words
    FROM presstime.release_member m
    LEFT JOIN LATERAL (SELECT w.id, w.status, w.title, w.labels, w.images, w.content FROM wm_news w WHERE w.id = m.news_id OFFSET 0) n ON true -- a join may read them all
    LEFT JOIN LATERAL presstime.check_news(ARRAY[m.news_id], NULL, NULL) checked ON true
    WHERE m.release_id = release_id AND m.open) judged
  WHERE judged.words <> '' ORDER BY judged.id;
END
$$;
COMMENT ON FUNCTION presstime.release_problems IS 'The members that would stop an open release if it were due now, and why.';

-- An operator who pauses publishing means that no article goes out.
CREATE OR REPLACE FUNCTION presstime.release_obstacle(release_id bigint) RETURNS text LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_variable
BEGIN
  IF EXISTS (SELECT FROM presstime.release_member m WHERE m.release_id = release_id AND m.take_down) THEN
    BEGIN
      PERFORM presstime.require_takedowns();
    EXCEPTION WHEN SQLSTATE '55PT0' OR insufficient_privilege THEN
      RETURN SQLERRM;
    END;
  END IF;
  RETURN coalesce(
    (SELECT format('news %s: %s', p.news_id, p.problem) || CASE WHEN count(*) OVER () > 1 THEN format(' (and %s more)', count(*) OVER () - 1) ELSE '' END
     FROM presstime.release_problems(release_id) p ORDER BY p.news_id LIMIT 1),
    (SELECT format('the kind %s is paused', k.kind) FROM presstime.kind k
     WHERE k.paused AND k.kind IN ('publish', 'takedown')
       AND EXISTS (SELECT FROM presstime.release_member m WHERE m.release_id = release_id AND m.take_down = (k.kind = 'takedown')) LIMIT 1));
END
$$;
COMMENT ON FUNCTION presstime.release_obstacle IS 'Why a release cannot go out now, for last_error. NULL if it can.';

-- It has its owner's rights, as the view jobs calls it for roles that may not read wm_news.
CREATE OR REPLACE FUNCTION presstime.release_version(release_id bigint) RETURNS xid
  LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off AS $$
#variable_conflict use_variable
BEGIN
  RETURN (SELECT (coalesce(sum((SELECT n.xmin::text::bigint FROM wm_news n WHERE n.id = m.news_id)), 0) % 4294967296)::text::xid
          FROM presstime.release_member m WHERE m.release_id = release_id);
END
$$;
COMMENT ON FUNCTION presstime.release_version IS 'The row_version of a release''s failure. It changes with any member, so an edit of one gives the release new attempts.';

-- Articles that are hidden in the database, and may not be everywhere else yet. With no articles it is empty.

CREATE OR REPLACE VIEW presstime.still_public AS
SELECT e.article_id,
       {{if .HasArticles}}(SELECT min(n.id)::bigint FROM wm_news n WHERE n.article_id = e.article_id){{else}}NULL::bigint{{end}} AS news_id,
       substr(d.kind, length('deliver:') + 1) AS sink,
       d.kind,
       d.due_at AS since,
       d.state,
       presstime.shown_error(d.last_error) AS last_error
FROM presstime.delivery_jobs d
JOIN presstime.event e ON e.id = d.id
WHERE d.removal AND d.kind IN (SELECT kind FROM presstime.kind WHERE keeps_copies)
  AND {{if .HasArticles}}NOT presstime.is_visible(e.article_id){{else}}false{{end}}
  AND NOT EXISTS (
    SELECT FROM presstime.event earlier
    WHERE earlier.article_id = e.article_id AND earlier.id < e.id
      AND (SELECT removal FROM presstime.delivery WHERE event_id = earlier.id AND kind = d.kind)
    OFFSET 0); -- a lookup for each removal, where a join may read every event
GRANT SELECT ON presstime.still_public TO PUBLIC;
COMMENT ON VIEW presstime.still_public IS 'Each hidden article with each pages or search sink that has yet to remove it.';
COMMENT ON COLUMN presstime.still_public.article_id IS 'The ap_article, which may have been deleted.';
COMMENT ON COLUMN presstime.still_public.news_id IS 'Its wm_news, if it has one.';
COMMENT ON COLUMN presstime.still_public.sink IS 'The name of the sink.';
COMMENT ON COLUMN presstime.still_public.kind IS 'deliver:SINK.';
COMMENT ON COLUMN presstime.still_public.since IS 'When the article was hidden.';
COMMENT ON COLUMN presstime.still_public.state IS 'Of the removal: due, retrying or failed (parked).';
COMMENT ON COLUMN presstime.still_public.last_error IS 'Why its latest attempt failed.';

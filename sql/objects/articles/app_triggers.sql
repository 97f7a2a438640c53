-- Living with the application's own triggers on the business tables.

CREATE OR REPLACE FUNCTION presstime.has_app_triggers() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  written constant oid[] := ARRAY['wm_news', 'ap_article', 'ap_article_config', 'ap_article_content']::regclass[];
BEGIN
  RETURN EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = ANY (written) AND NOT tgisinternal AND tgname NOT LIKE 'presstime\_%')
      OR EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = ANY (written));
END
$$;
COMMENT ON FUNCTION presstime.has_app_triggers IS 'Whether a table that Presstime writes has a trigger of the application''s, or a partition that could have one.';

-- The settings that suit a batch's lookups by key can make a trigger's queries hundreds of times slower.
CREATE OR REPLACE FUNCTION presstime.reset_planner() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL enable_seqscan TO DEFAULT;
  SET LOCAL enable_bitmapscan TO DEFAULT;
  SET LOCAL enable_hashjoin TO DEFAULT;
  SET LOCAL enable_mergejoin TO DEFAULT;
  SET LOCAL enable_material TO DEFAULT;
  IF current_setting('plan_cache_mode') = 'force_generic_plan' THEN
    SET LOCAL plan_cache_mode TO DEFAULT;
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.reset_planner IS 'Gives the rest of a batch the planner settings that the application has.';

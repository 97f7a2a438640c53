-- Least privilege for the poller, the api and a reader of the views. Run it with psql after `poller migrate`,
-- and again after an upgrade or a change of layout, as the user who ran that. It does all or nothing. Then:
--   CREATE USER grafana PASSWORD '...' IN ROLE presstime_reader;
\set ON_ERROR_STOP on
BEGIN;

DO $$
DECLARE
  owner   regrole;
  missing text;
BEGIN
  IF to_regclass('presstime.installation') IS NULL THEN
    RAISE 'the database % has no Presstime schema of this version', current_database() USING HINT = 'Run `poller migrate` first.';
  END IF;
  -- A GRANT that is not this user's to give is only a warning to PostgreSQL.
  SELECT role INTO owner
  FROM (SELECT relowner, 'view ' || relname FROM pg_class WHERE relnamespace = 'presstime'::regnamespace
        UNION ALL
        SELECT proowner, 'function ' || proname FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace) object (role, name)
  WHERE name IN (SELECT name FROM presstime.definition) AND NOT pg_has_role(role, 'USAGE');
  IF FOUND THEN
    RAISE 'Presstime''s schema belongs to %, and % cannot grant the use of it', owner, current_user USING HINT = 'Run this as that role.';
  END IF;

  SELECT string_agg(format('CREATE ROLE %I;', name), ' ') INTO missing
  FROM unnest('{presstime_poller, presstime_api, presstime_reader}'::text[]) name WHERE to_regrole(name) IS NULL;
  BEGIN
    EXECUTE coalesce(missing, '');
  EXCEPTION WHEN insufficient_privilege THEN
    RAISE '% may not create roles', current_user USING HINT = format('Have an administrator run this, and then try again: %s', missing);
  END;
END
$$;

-- The schemas. That of the business tables is often public, which is an administrator's and open to all already.
DO $$
DECLARE
  need record;
BEGIN
  FOR need IN
    SELECT 'presstime'::regnamespace AS schema, unnest('{presstime_poller, presstime_api, presstime_reader}'::text[]) AS role
    UNION
    SELECT relnamespace, unnest('{presstime_poller, presstime_api}'::text[]) FROM presstime.installation i JOIN pg_class c ON c.oid = ANY (i.tables::regclass[])
  LOOP
    IF has_schema_privilege(need.schema, 'USAGE WITH GRANT OPTION') THEN
      EXECUTE format('GRANT USAGE ON SCHEMA %s TO %I', need.schema, need.role);
    ELSIF NOT has_schema_privilege(need.role, need.schema, 'USAGE') THEN
      RAISE '% cannot grant the use of the schema %', current_user, need.schema USING HINT = format(
        'Have its owner run this, and then try again: GRANT USAGE ON SCHEMA %s TO %I WITH GRANT OPTION;', need.schema, current_user);
    END IF;
  END LOOP;
END
$$;

-- All three read the views. The reader does nothing else, and they withhold from it what may be of an article that is not out.
GRANT SELECT ON presstime.dashboard, presstime.jobs, presstime.history, presstime.pollers, presstime.deliveries, presstime.still_public,
  presstime.upcoming, presstime.schema_version, presstime.installation, presstime.definition TO presstime_poller, presstime_api, presstime_reader;

-- Functions with only their caller's rights are open to PUBLIC, unless your database has taken that away.
DO $$
DECLARE
  name text;
BEGIN
  FOR name IN SELECT oid::regprocedure FROM pg_proc
              WHERE pronamespace = 'presstime'::regnamespace AND (NOT prosecdef OR proname IN ('dashboard_rows', 'is_visible', 'release_problems'))
                AND proname NOT IN ('retry_rows', 'retry_deliveries') AND NOT has_function_privilege('public', oid, 'EXECUTE') LOOP
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO presstime_poller, presstime_api, presstime_reader', name);
  END LOOP;
END
$$;

-- Both programs take an operator's actions.
GRANT SELECT ON presstime.kind, presstime.failure, presstime.home, presstime.processes, presstime.unattended_kinds, presstime.clock_faults TO presstime_poller, presstime_api;
GRANT EXECUTE ON FUNCTION presstime.retry, presstime.pause, presstime.resume, presstime.trigger TO presstime_poller, presstime_api;

-- The poller. Grant it also whatever your deadline rules and schedules read and write.
GRANT INSERT, UPDATE, DELETE ON presstime.kind TO presstime_poller;
GRANT SELECT, INSERT, UPDATE ON presstime.article, presstime.deadline, presstime.schedule, presstime.replaced TO presstime_poller;
GRANT SELECT, INSERT, UPDATE, DELETE ON presstime.heartbeat, presstime.leader, presstime.failure, presstime.delivery, presstime.doubt, presstime.copy, presstime.folder,
  presstime.schedule_run, presstime.notified, presstime.done, presstime.tally TO presstime_poller;
GRANT SELECT, INSERT, DELETE ON presstime.event TO presstime_poller;
GRANT SELECT ON presstime.former_url TO presstime_poller;
GRANT SELECT, DELETE ON presstime.audit, presstime.idempotency TO presstime_poller;
GRANT EXECUTE ON FUNCTION presstime.forget, presstime.remember_grants, presstime.emit TO presstime_poller;

-- The api.
GRANT SELECT ON presstime.event, presstime.delivery, presstime.schedule, presstime.deadline, presstime.tally,
  presstime.deadline_jobs, presstime.schedule_jobs, presstime.delivery_jobs TO presstime_api;
GRANT SELECT, INSERT ON presstime.audit TO presstime_api;
GRANT SELECT, INSERT, DELETE ON presstime.signed_out TO presstime_api;

-- The business tables, if the installation has articles. Neither program deletes a row of them, and the api cannot write
-- what readers see: that is left to the poller and the takedown trigger. wm_user has the platform's passwords.
DO $$
DECLARE
  need record;
BEGIN
  FOR need IN
    SELECT c.oid::regclass AS relation, 'presstime_' || program AS role, privilege, columns
    FROM presstime.installation i, LATERAL (VALUES
      ('{poller, api}'::text[], 'SELECT', NULL::text[], ARRAY['wm_news', 'ap_article', 'ap_article_config', 'ap_article_content', 'ap_author', i.channel_table]),
      ('{poller, api}', 'SELECT', '{id, name}', '{wm_user}'),
      ('{poller}', 'UPDATE', '{status, article_id, enable}', '{wm_news}'),
      ('{poller}', 'INSERT', NULL, '{ap_article, ap_article_config, ap_article_content}'),
      ('{poller}', 'UPDATE', NULL, '{ap_article, ap_article_config, ap_article_content}'),
      ('{api}', 'INSERT', NULL, ARRAY['wm_news', 'ap_author', i.channel_table]),
      ('{api}', 'UPDATE', NULL, '{wm_news}')
    ) wanted (programs, privilege, columns, names), unnest(programs) program, pg_class c
    WHERE c.oid = ANY (i.tables::regclass[]) AND c.relname = ANY (names)
  LOOP
    IF has_any_column_privilege(need.relation, need.privilege || ' WITH GRANT OPTION') THEN
      EXECUTE format('GRANT %s %s ON %s TO %I', need.privilege, '(' || array_to_string(need.columns, ', ') || ')', need.relation, need.role);
    END IF;
    IF NOT coalesce((SELECT bool_and(has_column_privilege(need.role, need.relation, name, need.privilege)) FROM unnest(need.columns) name),
                    has_table_privilege(need.role, need.relation, need.privilege)) THEN
      RAISE '% cannot grant % on %', current_user, need.privilege, need.relation USING HINT = format(
        'Have its owner run this, and then try again: GRANT %s ON %s TO %I WITH GRANT OPTION;',
        concat_ws(' ', need.privilege, '(' || array_to_string(need.columns, ', ') || ')'), need.relation, current_user);
    END IF;
  END LOOP;
END
$$;

-- Presstime's own part of articles.
DO $$
BEGIN
  IF (SELECT layout FROM presstime.installation) = '' THEN
    RETURN;
  END IF;
  GRANT SELECT ON presstime.takedown, presstime.due_news, presstime.due_takedowns, presstime.visible_articles, presstime.unhidden_articles,
    presstime.byline, presstime.news_channel TO presstime_poller, presstime_api;
  GRANT SELECT ON presstime.release, presstime.release_member, presstime.held_news, presstime.due_releases, presstime.in_review,
    presstime.correction, presstime.revision TO presstime_poller, presstime_api;
  GRANT SELECT ON presstime.releases, presstime.release_members, presstime.missed TO presstime_poller, presstime_api, presstime_reader;
  GRANT EXECUTE ON FUNCTION presstime.new_ids TO presstime_poller, presstime_api;

  GRANT UPDATE, DELETE ON presstime.takedown, presstime.release, presstime.in_review TO presstime_poller;
  GRANT INSERT, DELETE ON presstime.revision TO presstime_poller;
  GRANT DELETE ON presstime.correction TO presstime_poller;
  GRANT INSERT ON presstime.change TO presstime_poller;
  GRANT SELECT (id, expires_at), DELETE ON presstime.preview_link TO presstime_poller;
  GRANT SELECT ON presstime.takedown_jobs TO presstime_poller;
  GRANT EXECUTE ON FUNCTION presstime.forget_addresses TO presstime_poller;

  GRANT SELECT ON presstime.publish_jobs, presstime.takedown_jobs, presstime.article TO presstime_api;
  GRANT SELECT, INSERT, UPDATE ON presstime.idempotency, presstime.correction TO presstime_api;
  GRANT SELECT, INSERT, UPDATE (maker), DELETE ON presstime.preview_link TO presstime_api;
  GRANT DELETE ON presstime.revision TO presstime_api;
  GRANT EXECUTE ON FUNCTION presstime.switch_article, presstime.schedule_takedown, presstime.cancel_takedown, presstime.create_release, presstime.move_release,
    presstime.change_release, presstime.add_to_release, presstime.remove_from_release, presstime.cancel_release TO presstime_api;
END
$$;

-- So that `poller migrate` can restore these grants with a view or function that was dropped.
DO $$ BEGIN PERFORM presstime.remember_grants(); END $$;

COMMIT;

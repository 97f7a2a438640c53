-- Least privilege for the poller, the api and a reader of the views. Run it after `poller migrate`,
-- and again after an upgrade or a change of layout, as a user who may create roles and owns the tables. Then:
--   CREATE USER grafana PASSWORD '...' IN ROLE presstime_reader;
DO $$
DECLARE
  name text;
BEGIN
  FOREACH name IN ARRAY '{presstime_poller, presstime_api, presstime_reader}'::text[] LOOP
    IF to_regrole(name) IS NULL THEN
      EXECUTE format('CREATE ROLE %I', name);
    END IF;
  END LOOP;
END
$$;

-- All three read the views. The reader does nothing else.
GRANT USAGE ON SCHEMA presstime TO presstime_poller, presstime_api, presstime_reader;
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

-- Articles, if the installation has them. Neither program deletes a business row.
DO $$
DECLARE
  installed presstime.installation := (SELECT i FROM presstime.installation i);
  name      text;
BEGIN
  IF installed.layout = '' THEN
    RETURN;
  ELSIF installed.layout = 'wm' THEN -- The accounts are the platform's, and have its passwords.
    GRANT SELECT (id, name) ON wm_user TO presstime_poller, presstime_api;
  ELSE
    GRANT SELECT ON ap_author TO presstime_poller, presstime_api;
    GRANT INSERT ON ap_author TO presstime_api;
  END IF;
  FOR name IN SELECT DISTINCT relnamespace::regnamespace::text FROM pg_class
              WHERE oid = ANY (ARRAY['wm_news', 'ap_article', 'ap_article_config', 'ap_article_content', installed.channel_table,
                                     CASE installed.layout WHEN 'wm' THEN 'wm_user' ELSE 'ap_author' END]::regclass[]) LOOP
    EXECUTE format('GRANT USAGE ON SCHEMA %s TO presstime_poller, presstime_api', name);
  END LOOP;
  EXECUTE format('GRANT SELECT ON %I TO presstime_poller; GRANT SELECT, INSERT ON %1$I TO presstime_api', installed.channel_table);
  GRANT SELECT ON wm_news, ap_article, ap_article_config, ap_article_content,
    presstime.takedown, presstime.due_news, presstime.due_takedowns, presstime.visible_articles, presstime.unhidden_articles,
    presstime.byline, presstime.news_channel TO presstime_poller, presstime_api;
  GRANT SELECT ON presstime.release, presstime.release_member, presstime.held_news, presstime.due_releases, presstime.in_review,
    presstime.correction, presstime.revision TO presstime_poller, presstime_api;
  GRANT SELECT ON presstime.releases, presstime.release_members, presstime.missed TO presstime_poller, presstime_api, presstime_reader;
  GRANT EXECUTE ON FUNCTION presstime.new_ids TO presstime_poller, presstime_api;

  GRANT UPDATE (status, article_id, enable) ON wm_news TO presstime_poller;
  GRANT INSERT, UPDATE ON ap_article, ap_article_config, ap_article_content TO presstime_poller;
  GRANT UPDATE, DELETE ON presstime.takedown, presstime.release, presstime.in_review TO presstime_poller;
  GRANT INSERT, DELETE ON presstime.revision TO presstime_poller;
  GRANT DELETE ON presstime.correction TO presstime_poller;
  GRANT INSERT ON presstime.change TO presstime_poller;
  GRANT SELECT (id, expires_at), DELETE ON presstime.preview_link TO presstime_poller;
  GRANT SELECT ON presstime.takedown_jobs TO presstime_poller;
  GRANT EXECUTE ON FUNCTION presstime.forget_addresses TO presstime_poller;

  -- The api cannot write what readers see: that is left to the poller and the takedown trigger.
  GRANT INSERT, UPDATE ON wm_news TO presstime_api;
  GRANT SELECT ON presstime.publish_jobs, presstime.takedown_jobs, presstime.article TO presstime_api;
  GRANT SELECT, INSERT, UPDATE ON presstime.idempotency, presstime.correction TO presstime_api;
  GRANT SELECT, INSERT, DELETE ON presstime.preview_link TO presstime_api;
  GRANT DELETE ON presstime.revision TO presstime_api;
  GRANT EXECUTE ON FUNCTION presstime.switch_article, presstime.schedule_takedown, presstime.cancel_takedown, presstime.create_release, presstime.move_release,
    presstime.change_release, presstime.add_to_release, presstime.remove_from_release, presstime.cancel_release TO presstime_api;
END
$$;

-- So that `poller migrate` can restore these grants with a view or function that was dropped.
DO $$ BEGIN PERFORM presstime.remember_grants(); END $$;

-- Least privilege for the poller, the api and a reader of the views. Run it after `poller migrate`,
-- and again after an upgrade, as a user who may create roles and grant on the tables. Then:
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
  FOR name IN SELECT DISTINCT relnamespace::regnamespace::text FROM pg_class
              WHERE oid = ANY ('{wm_news, ap_author, ap_channel, ap_article, ap_article_config, ap_article_content}'::regclass[]) LOOP
    EXECUTE format('GRANT USAGE ON SCHEMA %s TO presstime_poller, presstime_api', name);
  END LOOP;
END
$$;

-- All three read the views. The reader does nothing else.
GRANT USAGE ON SCHEMA presstime TO presstime_poller, presstime_api, presstime_reader;
GRANT SELECT ON presstime.dashboard, presstime.jobs, presstime.history, presstime.pollers, presstime.deliveries,
  presstime.schema_version TO presstime_poller, presstime_api, presstime_reader;

-- Both programs read the business tables and take an operator's actions. Neither deletes a business row.
GRANT SELECT ON wm_news, ap_author, ap_channel, ap_article, ap_article_config, ap_article_content,
  presstime.kind, presstime.failure, presstime.takedown TO presstime_poller, presstime_api;
GRANT EXECUTE ON FUNCTION presstime.new_ids, presstime.retry, presstime.pause, presstime.resume, presstime.trigger
  TO presstime_poller, presstime_api;

-- The poller. Grant it also whatever your deadline rules and schedules read and write.
GRANT UPDATE (status, article_id, enable) ON wm_news TO presstime_poller;
GRANT INSERT, UPDATE ON ap_article, ap_article_config, ap_article_content, presstime.kind TO presstime_poller;
GRANT SELECT, INSERT, UPDATE ON presstime.article, presstime.deadline, presstime.schedule TO presstime_poller;
GRANT SELECT, INSERT, UPDATE, DELETE ON presstime.heartbeat, presstime.failure, presstime.delivery, presstime.doubt, presstime.schedule_run TO presstime_poller;
GRANT SELECT, INSERT, DELETE ON presstime.done, presstime.event TO presstime_poller;
GRANT UPDATE, DELETE ON presstime.takedown TO presstime_poller;
GRANT SELECT, DELETE ON presstime.tally, presstime.audit, presstime.idempotency TO presstime_poller;
GRANT SELECT ON presstime.takedown_jobs TO presstime_poller;
GRANT EXECUTE ON FUNCTION presstime.forget TO presstime_poller;

-- The api. It cannot write what readers see: that is left to the poller and the takedown trigger.
GRANT INSERT, UPDATE ON wm_news TO presstime_api;
GRANT INSERT ON ap_author, ap_channel TO presstime_api;
GRANT SELECT ON presstime.event, presstime.delivery, presstime.schedule, presstime.tally,
  presstime.deadline_jobs, presstime.schedule_jobs TO presstime_api;
GRANT SELECT, INSERT ON presstime.audit TO presstime_api;
GRANT SELECT, INSERT, UPDATE ON presstime.idempotency TO presstime_api;
GRANT EXECUTE ON FUNCTION presstime.schedule_takedown, presstime.cancel_takedown TO presstime_api;

-- What the migrations themselves need. It is safe to run many times, and at once.
SELECT pg_advisory_xact_lock(hashtext('presstime.bootstrap'));

DO $$
BEGIN
  -- The catalog, not to_regnamespace: the session's cache can be older than the lock above.
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'presstime') THEN
    CREATE SCHEMA presstime;
    COMMENT ON SCHEMA presstime IS 'Presstime''s job state. Start with the views dashboard, jobs, history and pollers.';
  END IF;

  IF to_regprocedure('presstime.business_path()') IS NULL THEN
    CREATE FUNCTION presstime.business_path() RETURNS text STABLE
      RETURN (SELECT string_agg(quote_ident(name), ', ' ORDER BY name = 'presstime', place)
              FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, place));
    COMMENT ON FUNCTION presstime.business_path IS 'The search path, with presstime last if it is on it, so that it hides no table of the application.';
  END IF;

  -- A constant and not a table: the planner folds it, and readers of the views need no grant for it.
  IF {{if .}}true{{else}}to_regprocedure('presstime.timezone()') IS NULL{{end}} THEN
    PERFORM now() AT TIME ZONE {{quote (or . "UTC")}};
    CREATE OR REPLACE FUNCTION presstime.timezone() RETURNS text STABLE PARALLEL SAFE RETURN {{quote (or . "UTC")}};
    COMMENT ON FUNCTION presstime.timezone IS 'The zone of times written without one. poller migrate --timezone sets it.';
  END IF;
END
$$;

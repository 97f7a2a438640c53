-- Least privilege for the poller, the api and a reader of the views. Run it with psql after `poller migrate`,
-- and again after an upgrade or a change of layout, as the user who ran that. It does all or nothing. Then:
--   CREATE USER grafana PASSWORD '...' IN ROLE presstime_reader;
\set ON_ERROR_STOP on
BEGIN;
SET LOCAL jit = off;

DO $$
DECLARE
  owner   regrole;
  missing text;
BEGIN
  IF to_regclass('presstime.rights') IS NULL THEN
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

-- The view presstime.rights lists what each program needs. Grant the poller also whatever your deadline rules and schedules read and write.
DO $$
DECLARE
  need record;
BEGIN
  FOR need IN
    WITH listed AS MATERIALIZED (SELECT DISTINCT program, object, privilege, columns FROM presstime.rights WHERE program <> 'owner')
    SELECT 'presstime_' || program AS role, object, privilege, columns,
           concat_ws(' ', privilege, '(' || array_to_string(columns, ', ') || ')') AS words,
           (SELECT c.oid::regclass FROM presstime.installation i JOIN pg_class c ON c.oid = ANY (i.tables::regclass[]) WHERE c.relname = object) AS business_table
    FROM listed l
    WHERE columns IS NULL OR (program, object, privilege) NOT IN (SELECT program, object, privilege FROM listed WHERE columns IS NULL)
  LOOP
    IF need.privilege = 'EXECUTE' THEN
      EXECUTE (SELECT format('GRANT EXECUTE ON FUNCTION %s TO %I', coalesce(string_agg(oid::regprocedure::text, ', '), need.object), need.role)
               FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace AND proname = split_part(need.object, '.', 2)::name);
    ELSIF need.business_table IS NULL THEN
      EXECUTE format('GRANT %s ON %s TO %I', need.words, need.object, need.role);
    ELSE
      IF has_any_column_privilege(need.business_table, need.privilege || ' WITH GRANT OPTION') THEN
        EXECUTE format('GRANT %s ON %s TO %I', need.words, need.business_table, need.role);
      END IF;
      IF NOT coalesce((SELECT bool_and(has_column_privilege(need.role, need.business_table, name, need.privilege)) FROM unnest(need.columns) name),
                      has_table_privilege(need.role, need.business_table, need.privilege)) THEN
        RAISE '% cannot grant % on %', current_user, need.privilege, need.business_table USING HINT = format(
          'Have its owner run this, and then try again: GRANT %s ON %s TO %I WITH GRANT OPTION;', need.words, need.business_table, current_user);
      END IF;
    END IF;
  END LOOP;
END
$$;

-- So that `poller migrate` can restore these grants with a view or function that was dropped.
DO $$ BEGIN PERFORM presstime.remember_grants(); END $$;

COMMIT;

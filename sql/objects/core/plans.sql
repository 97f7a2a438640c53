-- A rule's statements come from the configuration file only, each as PREPARE NAME (…) AS …, with a hash of its text in its name.
-- So a connection plans each once, and behind a pooler it does no harm that one connection has it and another does not.

-- One that is named presstime_unkept is prepared anew each time.
CREATE OR REPLACE FUNCTION presstime.prepare(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  name constant text := split_part(statement, ' ', 2);
BEGIN
  BEGIN -- Without its arguments it fails either way, and far sooner than pg_prepared_statements answers.
    EXECUTE 'EXECUTE ' || name;
  EXCEPTION
    WHEN invalid_sql_statement_name THEN NULL;
    WHEN syntax_error THEN
      IF name <> 'presstime_unkept' THEN
        RETURN name;
      END IF;
      EXECUTE 'DEALLOCATE ' || name;
  END;
  EXECUTE statement;
  RETURN name;
END
$$;
COMMENT ON FUNCTION presstime.prepare IS 'Runs a PREPARE, unless this session has, and returns the name of its statement.';

-- EXECUTE takes no parameters from PL/pgSQL. As a literal, a batch's keys would be in the context of each error, and too long for the driver.
CREATE OR REPLACE FUNCTION presstime.argument(n integer, value anyarray) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN value IS NULL THEN 'NULL'
              WHEN set_config('presstime.argument_' || n, value::text, true) <> ''
              THEN format('pg_catalog.current_setting(''presstime.argument_%s'')::%s', n, pg_typeof(value)) END;
END
$$;
COMMENT ON FUNCTION presstime.argument IS 'Puts an array in a setting of this transaction, and returns the SQL that reads it back.';

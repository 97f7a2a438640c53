-- A restore, or the promotion of a standby that lags, loses ids and versions that others have seen. Both jump past those.

-- Some hosts refuse this function and the timeline's. The oids still serve.
-- It cannot change under a connection, so IMMUTABLE has each read the control file only once.
CREATE OR REPLACE FUNCTION presstime.system_identifier() RETURNS bigint LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN (SELECT c.system_identifier FROM pg_control_system() c);
EXCEPTION WHEN OTHERS THEN
  RETURN NULL;
END
$$;
COMMENT ON FUNCTION presstime.system_identifier IS 'That of the server, or NULL if it will not tell.';

-- The control file has it only after a checkpoint.
CREATE OR REPLACE FUNCTION presstime.timeline() RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN CASE WHEN presstime.system_identifier() IS NOT NULL THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END;
EXCEPTION WHEN OTHERS THEN
  RETURN NULL;
END
$$;
COMMENT ON FUNCTION presstime.timeline IS 'That of the server, or NULL if it will not tell.';

-- The oid of a table tells a dump that was restored over its own database.
CREATE OR REPLACE FUNCTION presstime.database_identity() RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN concat_ws('/', presstime.system_identifier(), presstime.timeline(),
                   (SELECT oid FROM pg_database WHERE datname = current_database()), 'presstime.origin'::regclass::oid);
END
$$;
COMMENT ON FUNCTION presstime.database_identity IS 'The server''s system identifier and timeline, and the oids of this database and schema.';

-- One backup can be restored twice, and the second time knows nothing of the first. So the jump is random,
-- a thousandth or two of the room that is left in 32 bits or in the column.
CREATE OR REPLACE FUNCTION presstime.skip_lost_ids(again boolean) RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  here     constant bigint := hashtextextended(presstime.database_identity(), 0);
  source   regclass;
  last_id  bigint;
  highest  bigint;
  step     bigint;
BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('presstime.skip_lost_ids'));
  IF NOT again AND (SELECT last_value FROM presstime.jumped_for) = here THEN
    RAISE SQLSTATE 'PT002';
  END IF;
  FOR source, highest, step IN
    SELECT s.seqrelid, min(least(s.seqmax, CASE a.atttypid WHEN 'smallint'::regtype THEN 32767 WHEN 'integer'::regtype THEN 2147483647 END)), s.seqincrement
    FROM unnest(ARRAY['ap_article', 'wm_news']::regclass[]) business_table
    JOIN pg_catalog.pg_attribute a ON a.attrelid = business_table AND a.attname = 'id'
    JOIN pg_catalog.pg_sequence s ON s.seqrelid = coalesce(pg_get_serial_sequence(business_table::text, 'id'), 'presstime.fallback_id')::regclass
    WHERE s.seqincrement > 0
    GROUP BY s.seqrelid, s.seqincrement
  LOOP
    last_id := nextval(source);
    highest := least(highest, CASE WHEN last_id < 2000000000 THEN 2147483647 ELSE last_id + 1e12 END);
    PERFORM setval(source, last_id + step * floor((highest - last_id) * (1 + random()) / 1000 / step)::bigint);
  END LOOP;
  PERFORM setval('presstime.jumped_for', here);
  RAISE SQLSTATE 'PT002';
EXCEPTION WHEN SQLSTATE 'PT002' THEN
  NULL; -- Rolling back frees the lock, so that nobody waits for an editor's commit. The sequences stay as they are.
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.skip_lost_ids FROM PUBLIC;
COMMENT ON FUNCTION presstime.skip_lost_ids IS 'Has the ids of news and articles jump past any that were lost: once in each database, unless again is true.';

-- Versions follow the clock, for the same reason. Four a second stay within 32 bits until 2042.
CREATE OR REPLACE FUNCTION presstime.skip_lost_versions() RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  INSERT INTO presstime.origin (database, least_version)
  SELECT presstime.database_identity(), greatest(max(least_version) + 1, 4 * extract(epoch FROM clock_timestamp() - '2025-01-01Z'))
  FROM presstime.origin;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.skip_lost_versions FROM PUBLIC;
COMMENT ON FUNCTION presstime.skip_lost_versions IS 'Has the versions of articles jump past any that were lost.';

-- Each transaction notices the restore anew, until one has committed its row of origin.
CREATE OR REPLACE FUNCTION presstime.notice_restore() RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  here  constant text := presstime.database_identity();
  known constant boolean := (SELECT bool_or(database = here) FROM presstime.origin);
BEGIN
  IF known IS NULL THEN
    INSERT INTO presstime.origin (database, least_version) VALUES (here, 0);
  ELSIF NOT known THEN
    PERFORM presstime.skip_lost_ids(again => false), presstime.skip_lost_versions();
  END IF;
  PERFORM set_config('presstime.restore_checked', 'on', true); -- which spares the rest of the transaction the trigger below
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.notice_restore FROM PUBLIC;
COMMENT ON FUNCTION presstime.notice_restore IS 'Has ids and versions jump if the installation has come from another database.';

CREATE OR REPLACE FUNCTION presstime.notice_restore_first() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM presstime.notice_restore();
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.notice_restore_first FROM PUBLIC;
COMMENT ON FUNCTION presstime.notice_restore_first IS 'Calls notice_restore() before a statement draws its first default id.';

CREATE OR REPLACE TRIGGER presstime_notice_restore BEFORE INSERT ON ap_article
  WHEN (current_setting('presstime.restore_checked', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION presstime.notice_restore_first();

-- A copy of the database has the work of the original, and may be given its file. So its sinks are paused.

-- A dump changes the row's xmin, and mostly the oids; a template changes the database's oid. A failover and pg_upgrade change none.
CREATE OR REPLACE FUNCTION presstime.is_copy() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN NOT EXISTS (SELECT FROM presstime.home h, pg_catalog.pg_database d
                     WHERE d.datname = current_database() AND h.database_oid = d.oid AND h.table_oid = h.tableoid AND h.written_by = h.xmin);
END
$$;
COMMENT ON FUNCTION presstime.is_copy IS 'Whether this database is a copy in which no sink has been resumed yet.';

CREATE OR REPLACE FUNCTION presstime.adopt_copy() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  LOCK presstime.home IN SHARE ROW EXCLUSIVE MODE;
  IF presstime.is_copy() THEN
    UPDATE presstime.kind SET paused = true, paused_by = 'copy' WHERE kind LIKE 'deliver:%' AND NOT paused;
    DELETE FROM presstime.home;
    INSERT INTO presstime.home (database_oid, table_oid) SELECT oid, 'presstime.home'::regclass FROM pg_catalog.pg_database WHERE datname = current_database();
    UPDATE presstime.home SET written_by = xmin;
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.adopt_copy IS 'Makes a copy a database of its own, in which each sink stays paused until it is resumed.';

-- It cannot know whether an earlier jump was for this restore or for one before the backup, so it always jumps.
CREATE OR REPLACE FUNCTION presstime.after_restore() RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  DELETE FROM presstime.home;
  {{- if .HasArticles}}
  PERFORM presstime.skip_lost_ids(again => true), presstime.skip_lost_versions();
  {{- end}}
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.after_restore FROM PUBLIC;
COMMENT ON FUNCTION presstime.after_restore IS 'A step of every restore, as some look like their original: pauses every sink, and has ids and versions jump past any that were lost.';

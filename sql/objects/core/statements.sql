-- What a statement would meet that planning it does not report, for poller check.

CREATE OR REPLACE FUNCTION presstime.obstacles(statement text) RETURNS TABLE (cause text, certain boolean) LANGUAGE plpgsql AS $$
DECLARE
  plan json;
BEGIN
  EXECUTE 'EXPLAIN (VERBOSE, FORMAT JSON) ' || statement INTO plan;
  RETURN QUERY
  WITH written AS (
    SELECT c.oid, command
    FROM jsonb_path_query(plan::jsonb, 'strict $.** ? (@."Node Type" == "ModifyTable")') node
    JOIN pg_catalog.pg_namespace s ON s.nspname = node ->> 'Schema'
    JOIN pg_catalog.pg_class c ON c.relnamespace = s.oid AND c.relname = node ->> 'Relation Name'
    CROSS JOIN LATERAL (SELECT upper(node ->> 'Operation') UNION SELECT 'UPDATE' WHERE node ->> 'Conflict Resolution' = 'UPDATE') commands (command)
  ),
  -- A table whose rows are all hidden is not in the plan, but planning has locked it.
  locked AS (SELECT relation AS oid FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'),
  used AS (
    SELECT oid, command FROM written WHERE command <> 'MERGE'
    UNION
    SELECT oid, 'SELECT' FROM locked l
    WHERE NOT EXISTS (SELECT FROM written w WHERE w.oid = l.oid AND w.command = 'INSERT')
      AND NOT EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = l.oid AND inhparent IN (TABLE locked)) -- its parent's policies apply
  ),
  -- A guess from the text of the function, which may never get that far.
  written_by_trigger AS (
    SELECT t.tgname, t.tgrelid, upper(part[1]) AS command, c.oid
    FROM written w
    JOIN pg_catalog.pg_trigger t ON t.tgrelid = w.oid AND t.tgenabled <> 'D'
      AND t.tgtype & CASE w.command WHEN 'INSERT' THEN 4 WHEN 'DELETE' THEN 8 ELSE 16 END <> 0
    JOIN pg_catalog.pg_proc p ON p.oid = t.tgfoid AND NOT p.prosecdef
    CROSS JOIN regexp_matches(lower(p.prosrc), '\m(insert|update|delete)\s+(?:into\s+|from\s+)?(?:(\w+)\.)?(\w+)', 'g') part
    JOIN pg_catalog.pg_class c ON c.relname = part[3] AND c.relkind IN ('r', 'p')
      AND coalesce(c.relnamespace::regnamespace::text = part[2], pg_table_is_visible(c.oid))
  )
  SELECT hidden, false FROM used, presstime.hidden_rows(oid, ARRAY[command]) hidden WHERE hidden IS NOT NULL
  UNION
  SELECT format('%I may not use the sequence %s; run: GRANT USAGE ON SEQUENCE %2$s TO %1$I', current_user, c.oid::regclass), true
  FROM jsonb_path_query(plan::jsonb, 'strict $.**.Output[*]') output, regexp_matches(output #>> '{}', '^\(*nextval\(''(.+)''::regclass\)') part
  JOIN pg_catalog.pg_class c ON c.relkind = 'S' AND c.oid::regclass::text = replace(part[1], '''''', '''')
  WHERE CASE WHEN c.relkind = 'S' THEN NOT has_sequence_privilege(c.oid, 'USAGE, UPDATE') END
  UNION
  SELECT format('the trigger %I on %s has this role''s rights, and seems to need more; run: GRANT %s ON %s TO %I',
                tgname, tgrelid::regclass, command, oid::regclass, current_user), false
  FROM written_by_trigger
  WHERE NOT CASE command WHEN 'DELETE' THEN has_table_privilege(oid, command) ELSE has_any_column_privilege(oid, command) END
  ORDER BY 1;
END
$$;
COMMENT ON FUNCTION presstime.obstacles IS 'Plans a statement without running it, and names the hidden rows and the missing rights that it would meet.';

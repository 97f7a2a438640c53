-- What keeps this session from the needs in $1. "silent" marks what would raise no error by itself.
WITH need AS MATERIALIZED (
  SELECT row_number - 1 AS id, object, commands, columns, c.oid AS relation, c.relrowsecurity,
         CASE WHEN NOT by_owner THEN current_user
              ELSE (SELECT pg_get_userbyid(proowner) FROM pg_proc WHERE oid = to_regprocedure('presstime.follow_news()')) END AS who
  FROM ROWS FROM (json_to_recordset($1::json) AS (object text, commands text[], columns text[], by_owner boolean))
       WITH ORDINALITY AS n (object, commands, columns, by_owner, row_number)
  LEFT JOIN pg_class c ON c.oid = to_regclass(object) AND commands <> '{EXECUTE}'
),

refused AS (
  SELECT id, who, command, relation::regclass::text AS name
  FROM need, unnest(commands) command
  WHERE relation IS NOT NULL AND NOT CASE
    WHEN command = 'DELETE' THEN has_table_privilege(who, relation, command)
    WHEN columns IS NULL THEN has_any_column_privilege(who, relation, command)
    ELSE (SELECT bool_and(has_column_privilege(who, relation, attnum, command)) FROM pg_attribute WHERE attrelid = relation AND attname = ANY (columns))
  END
  UNION ALL
  SELECT id, who, 'EXECUTE', 'presstime.' || object
  FROM need
  WHERE commands = '{EXECUTE}' AND EXISTS (
    SELECT FROM pg_proc WHERE proname = object::name AND pronamespace = 'presstime'::regnamespace AND NOT has_function_privilege(oid, 'EXECUTE'))
),

fault (need, cause, remedy, silent) AS (
  SELECT NULL::bigint, 'the database is read-only', 'connect to the primary', false
  WHERE current_setting('transaction_read_only')::boolean
  UNION ALL
  SELECT NULL, 'session_replication_role is replica, under which no trigger fires', 'reset it for this role and database', true
  WHERE current_setting('session_replication_role') = 'replica'
  UNION ALL
  SELECT id, format('%I lacks %s on %s', who, command, name), 'grant that, as sql/grants.sql does', false FROM refused
  UNION ALL
  -- Business tables and views that are missing have been reported already.
  SELECT id, format('the table %s is missing', object), 'restore it from a backup', false
  FROM need WHERE relation IS NULL AND object LIKE 'presstime.%' AND commands <> '{SELECT}'
  UNION ALL
  SELECT id, presstime.hidden_rows(relation, commands, who), '', true FROM need WHERE relrowsecurity
  UNION ALL
  SELECT id, presstime.missing_replica_identity(relation), '', false
  FROM need WHERE relation IS NOT NULL AND commands && '{UPDATE, DELETE}' AND EXISTS (SELECT FROM pg_publication)
)

SELECT * FROM fault WHERE cause IS NOT NULL

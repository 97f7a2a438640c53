-- What keeps this session from the rights that a poller's work needs. "stops" marks what would raise no error by itself.
SET LOCAL jit = off; -- the planner takes each list in the view for ten times its length

WITH need AS MATERIALIZED (
  SELECT object, privilege, columns, parts, stops, CASE WHEN privilege <> 'EXECUTE' THEN to_regclass(object) END AS relation,
         CASE program WHEN 'poller' THEN current_user
                      ELSE (SELECT pg_get_userbyid(proowner) FROM pg_proc WHERE oid = to_regprocedure('presstime.follow_news()')) END AS who
  FROM presstime.rights WHERE program IN ('poller', 'owner') AND parts IS DISTINCT FROM '{}'
),

fault (cause, remedy, stops, parts, object) AS (
  SELECT 'the database is read-only', 'connect to the primary', false, '{all}'::text[], ''
  WHERE current_setting('transaction_read_only')::boolean
  UNION ALL
  SELECT 'session_replication_role is replica, under which no trigger fires', 'reset it for this role and database', true, '{all}', ''
  WHERE current_setting('session_replication_role') = 'replica'
  UNION ALL
  SELECT format('%I lacks %s on %s', who, privilege, coalesce(relation::text, object)), 'grant that, as sql/grants.sql does', false, parts, object
  FROM need WHERE NOT CASE
    WHEN privilege = 'EXECUTE' THEN (SELECT bool_and(has_function_privilege(oid, privilege)) FROM pg_proc
                                     WHERE proname = split_part(object, '.', 2)::name AND pronamespace = 'presstime'::regnamespace)
    WHEN privilege = 'DELETE' THEN has_table_privilege(who, relation, privilege)
    WHEN columns IS NULL THEN has_any_column_privilege(who, relation, privilege)
    ELSE (SELECT bool_and(has_column_privilege(who, relation, attnum, privilege)) FROM pg_attribute WHERE attrelid = relation AND attname = ANY (columns))
  END
  UNION ALL
  -- Business tables, views and functions that are missing have been reported already.
  SELECT format('the table %s is missing', object), 'restore it from a backup', false, parts, object
  FROM need WHERE relation IS NULL AND object LIKE 'presstime.%' AND privilege IN ('INSERT', 'UPDATE', 'DELETE')
  UNION ALL
  SELECT presstime.hidden_rows(relation, ARRAY[privilege], who), '', stops, parts, object
  FROM need WHERE (SELECT relrowsecurity FROM pg_class WHERE oid = relation)
  UNION ALL
  SELECT presstime.missing_replica_identity(relation), '', false, parts, object
  FROM need WHERE relation IS NOT NULL AND privilege IN ('UPDATE', 'DELETE') AND EXISTS (SELECT FROM pg_publication)
)

SELECT DISTINCT * FROM fault WHERE cause IS NOT NULL ORDER BY object, cause

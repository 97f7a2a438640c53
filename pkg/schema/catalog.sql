-- The columns of every relation that has a business table's name, in any schema but Presstime's own.
-- It reads the catalogs alone, and in one snapshot, so a migration may be running meanwhile.
-- Planning is most of its cost, which is why it has subqueries and hardly a join.
WITH relation AS MATERIALIZED (
  SELECT c.oid, c.relname, s.nspname, c.relkind, c.relowner,
         ARRAY(SELECT (SELECT relname::text FROM pg_class WHERE oid = i.indexrelid) FROM pg_index i WHERE i.indrelid = c.oid AND i.indisvalid) AS indexes
  FROM pg_class c JOIN pg_namespace s ON s.oid = c.relnamespace
  WHERE c.relname = ANY ($1::name[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND s.nspname <> 'presstime'
)

SELECT c.relname AS table_name,
       quote_ident(c.nspname) AS schema,
       c.nspname = ANY (current_schemas(false)) AS on_path,
       c.relkind = 'r' AS plain,
       pg_has_role(c.relowner, 'USAGE') AS owned,
       has_table_privilege(c.oid, 'SELECT') AS readable,
       c.indexes,
       a.attname AS name,
       (SELECT format_type(coalesce(nullif(typbasetype, 0), oid), NULL) FROM pg_type WHERE oid = a.atttypid) AS type,
       CASE WHEN a.atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN greatest(a.atttypmod - 4, 0) ELSE 0 END AS max_length,
       a.attnotnull AS not_null,
       a.attidentity <> '' AS identity,
       a.atthasdef AS has_default,
       coalesce(CASE WHEN $2 THEN -- this waits for a locked table
         (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum) END, '') AS default_value,
       coalesce(k.is_key, false) AS is_key,
       coalesce(k.deferrable_key, '') AS deferrable_key,
       coalesce((SELECT min((SELECT format('%I.%I', c.nspname, relname) FROM pg_class WHERE oid = p.objid AND relkind = 'S'))
                 FROM pg_depend p
                 WHERE p.classid = 'pg_class'::regclass AND p.refclassid = 'pg_class'::regclass
                   AND p.refobjid = c.oid AND p.refobjsubid = a.attnum AND p.deptype IN ('a', 'i')), '') AS sequence
FROM relation c
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped,
LATERAL (
  SELECT bool_or(i.indimmediate) AS is_key,
         min((SELECT quote_ident(relname) FROM pg_class WHERE oid = i.indexrelid)) FILTER (WHERE NOT i.indimmediate) AS deferrable_key
  FROM pg_index i
  WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indnkeyatts = 1 AND i.indkey[0] = a.attnum AND i.indpred IS NULL
) k
ORDER BY array_position(current_schemas(false), c.nspname), c.nspname, c.relname, a.attnum

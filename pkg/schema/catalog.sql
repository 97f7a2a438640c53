-- The columns of every relation that has a business table's name, in any schema but Presstime's own.
-- It reads the catalogs alone, and in one snapshot, so a migration may be running meanwhile.
SELECT c.relname AS table_name,
       quote_ident(s.nspname) AS schema,
       s.nspname = ANY (current_schemas(false)) AS on_path,
       c.relkind = 'r' AS plain,
       pg_has_role(c.relowner, 'USAGE') AS owned,
       has_table_privilege(c.oid, 'SELECT') AS readable,
       ARRAY(SELECT x.relname::text FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
             WHERE i.indrelid = c.oid AND i.indisvalid) AS indexes,
       a.attname AS name,
       format_type(coalesce(nullif(t.typbasetype, 0), t.oid), NULL) AS type,
       CASE WHEN a.atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN greatest(a.atttypmod - 4, 0) ELSE 0 END AS max_length,
       a.attnotnull AS not_null,
       a.attidentity <> '' AS identity,
       a.atthasdef AS has_default,
       coalesce(CASE WHEN $2 THEN pg_get_expr(d.adbin, d.adrelid) END, '') AS default_value, -- which waits for a locked table
       coalesce(k.is_key, false) AS is_key,
       coalesce(k.deferrable_key, '') AS deferrable_key,
       coalesce(q.sequence, '') AS sequence
FROM pg_class c
JOIN pg_namespace s ON s.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
LEFT JOIN LATERAL (
  SELECT bool_or(i.indimmediate) AS is_key,
         min(quote_ident(x.relname)) FILTER (WHERE NOT i.indimmediate) AS deferrable_key
  FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
  WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid
    AND i.indnkeyatts = 1 AND i.indkey[0] = a.attnum AND i.indpred IS NULL
) k ON true
LEFT JOIN LATERAL (
  SELECT format('%I.%I', s.nspname, x.relname) AS sequence
  FROM pg_depend p JOIN pg_class x ON x.oid = p.objid AND x.relkind = 'S'
  WHERE p.classid = 'pg_class'::regclass AND p.refclassid = 'pg_class'::regclass
    AND p.refobjid = c.oid AND p.refobjsubid = a.attnum AND p.deptype IN ('a', 'i')
  LIMIT 1
) q ON true
WHERE c.relname = ANY ($1::text[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND c.relpersistence <> 't' AND s.nspname <> 'presstime'
ORDER BY array_position(current_schemas(false), s.nspname), s.nspname, c.relname, a.attnum

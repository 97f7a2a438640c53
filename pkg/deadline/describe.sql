-- Finds a rule's table and columns, each under the first of its spellings that exists.
WITH found AS (
  SELECT c.oid, c.relname, c.relnamespace, c.relkind
  FROM unnest({{quoteAll .Table}}::text[]) WITH ORDINALITY AS spelling (name, ordinal)
  JOIN pg_class c ON c.oid = to_regclass(spelling.name)
  ORDER BY ordinal LIMIT 1
),

columns AS (
  SELECT a.attnum, a.attname::text, a.attnotnull, base.typcategory, format_type(base.oid, -1) AS type
  FROM pg_attribute a
  JOIN pg_type declared ON declared.oid = a.atttypid
  JOIN pg_type base ON base.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
  WHERE a.attrelid = (SELECT oid FROM found) AND a.attnum > 0 AND NOT a.attisdropped
),

key_column AS (SELECT * FROM columns ORDER BY array_position({{quoteAll .Key}}::text[], attname COLLATE "default") LIMIT 1),
due_column AS (SELECT * FROM columns ORDER BY array_position({{quoteAll .Due}}::text[], attname COLLATE "default") LIMIT 1)

SELECT format('%s.%I', t.relnamespace::regnamespace, t.relname) AS relation,
       quote_ident(t.relname) AS bare_name,
       t.relkind::text AS relkind,
       (SELECT coalesce(string_agg(attname, ', ' ORDER BY attnum), '') FROM columns) AS columns,
       coalesce(quote_ident(k.attname), '') AS key_column,
       coalesce(k.type, '') AS key_type,
       k.attnotnull IS TRUE AS key_required,
       EXISTS (SELECT FROM pg_index i WHERE i.indrelid = t.oid AND i.indisunique AND i.indisvalid
                 AND i.indpred IS NULL AND i.indnkeyatts = 1 AND i.indkey[0] = k.attnum) AS key_unique,
       coalesce(quote_ident(d.attname), '') AS due_column,
       coalesce(CASE WHEN d.typcategory = 'S' THEN 'text' ELSE d.type END, '') AS due_type
FROM found t
LEFT JOIN key_column k ON k.attname = ANY ({{quoteAll .Key}}::text[])
LEFT JOIN due_column d ON d.attname = ANY ({{quoteAll .Due}}::text[])

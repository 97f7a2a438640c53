-- The grants on what migrate created that match the default privileges of its owner or of this role.
-- $1 has the business tables that this transaction has created, and $2 says whether the installation is new.
-- $3 has the tables and views of ours that PUBLIC is meant to read.
WITH business AS (
  SELECT unnest($1::text[]::regclass[])::oid AS oid, true AS is_new
  UNION ALL
  -- An earlier one of our making is known by where its ids start.
  SELECT d.refobjid, false FROM pg_depend d JOIN pg_sequence s ON s.seqrelid = d.objid AND s.seqstart = 1000000000
  WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass AND d.deptype = 'i' AND $1 = '{}'
    AND d.refobjid IN (SELECT to_regclass(unnest(tables)) FROM presstime.installation)
),

relation AS (
  SELECT oid, is_new FROM business
  UNION ALL
  SELECT s.seqrelid, is_new FROM business JOIN pg_depend d ON d.refobjid = business.oid JOIN pg_sequence s ON s.seqrelid = d.objid
  WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass AND is_new
  UNION ALL
  SELECT oid, false FROM pg_class WHERE relnamespace = 'presstime'::regnamespace AND relkind IN ('r', 'v', 'S')
),

created (type, code, name, schema, owner, acl, is_new, for_public, worth_warning) AS (
  SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, CASE relkind WHEN 'S' THEN 'S' ELSE 'r' END,
         format('%s.%I', relnamespace::regnamespace, relname), relnamespace, relowner, relacl, is_new,
         relnamespace = 'presstime'::regnamespace AND relname = ANY ($3::text[]), relkind <> 'S'
  FROM relation JOIN pg_class USING (oid)
  UNION ALL
  -- Whether PUBLIC may call a function is part of its definition.
  SELECT 'FUNCTION', 'f', oid::regprocedure::text, pronamespace, proowner, proacl, false, true, prosecdef
  FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace
  UNION ALL
  SELECT 'SCHEMA', 'n', nspname::text, oid, nspowner, nspacl, false, false, false FROM pg_namespace WHERE nspname = 'presstime'
),

inherited AS MATERIALIZED (
  SELECT DISTINCT c.type, c.name, c.schema = 'presstime'::regnamespace AS own, c.owner, c.is_new, c.worth_warning, has.grantee, has.privilege_type
  FROM pg_default_acl d
  JOIN created c ON d.defaclrole IN (c.owner, to_regrole(quote_ident(current_user))) AND d.defaclnamespace IN (0, c.schema) AND d.defaclobjtype::text = c.code,
  aclexplode(d.defaclacl) gets JOIN aclexplode(c.acl) has USING (grantee, privilege_type)
  WHERE has.grantee NOT IN (c.owner, d.defaclrole) AND NOT (has.grantee = 0 AND c.for_public AND has.privilege_type IN ('SELECT', 'EXECUTE'))
),

anonymous AS MATERIALIZED (
  SELECT 0::oid AS oid
  UNION
  -- The roles that Supabase, Neon and PostgREST give to visitors, and to whoever signs up; and the groups that those are in.
  SELECT r.oid FROM pg_roles r, pg_roles visitor
  WHERE r.oid IN (SELECT grantee FROM inherited) AND visitor.rolname IN ('anon', 'anonymous', 'web_anon', 'authenticated')
    AND NOT visitor.rolsuper AND pg_has_role(visitor.oid, r.oid, 'USAGE')
  UNION
  -- A gateway switches to its role for visitors, whatever the name. An application logs in with its own role's rights.
  SELECT r.oid FROM pg_roles r
  WHERE r.oid IN (SELECT grantee FROM inherited) AND NOT (r.rolcanlogin OR r.rolbypassrls OR r.rolname ~ '^(pg|presstime)_')
    AND NOT EXISTS (SELECT FROM pg_roles login
                    WHERE login.rolcanlogin AND pg_has_role(login.oid, r.oid, 'USAGE')
                      AND NOT pg_has_role(login.oid, (SELECT nspowner FROM pg_namespace WHERE nspname = 'presstime'), 'USAGE'))
    -- One that has been let into an installation may be what its pollers run as.
    AND ($2 OR r.oid NOT IN (SELECT grantee FROM pg_namespace, aclexplode(nspacl) WHERE nspname = 'presstime'))
)

SELECT type, name, own, worth_warning, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role,
       string_agg(privilege_type, ', ') AS privileges,
       -- A business table that was there before is the application's, which may have come to rely on the grant.
       grantee IN (TABLE anonymous) AND (own OR is_new) AND pg_has_role(owner, 'USAGE') AS take_back
FROM inherited GROUP BY type, name, own, worth_warning, grantee, is_new, owner
ORDER BY own, type DESC, name

-- The grants on what migrate created that match its owner's default privileges.
WITH created AS (
  SELECT 'TABLE' AS type, format('%s.%I', c.relnamespace::regnamespace, c.relname) AS name, c.relnamespace AS schema, c.relowner AS owner, c.relacl AS acl,
         c.relname IN ('installation', 'definition', 'byline', 'news_channel') AS meant_for_public
  FROM pg_class c
  WHERE c.relnamespace = 'presstime'::regnamespace AND c.relkind IN ('r', 'v')
     -- A business table of our making is known by where its ids start.
     OR c.oid IN (SELECT to_regclass(unnest(tables)) FROM presstime.installation)
        AND EXISTS (SELECT FROM pg_depend d JOIN pg_sequence s ON s.seqrelid = d.objid AND s.seqstart = 1000000000
                    WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid AND d.deptype = 'i')
  UNION ALL
  SELECT 'FUNCTION', 'presstime.' || proname, pronamespace, proowner, proacl, true
  FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace AND prosecdef
),

inherited AS (
  SELECT c.type, c.name, c.schema = 'presstime'::regnamespace AS own, CASE WHEN has.grantee = 0 THEN 'PUBLIC' ELSE has.grantee::regrole::text END AS role
  FROM created c
  JOIN pg_default_acl d ON d.defaclrole = c.owner AND d.defaclnamespace IN (0, c.schema)
                       AND d.defaclobjtype::text = CASE c.type WHEN 'TABLE' THEN 'r' ELSE 'f' END,
  aclexplode(d.defaclacl) gets JOIN aclexplode(c.acl) has USING (grantee, privilege_type)
  WHERE has.grantee <> c.owner AND NOT (has.grantee = 0 AND c.meant_for_public)
)

SELECT type, string_agg(DISTINCT name, ', ') AS names, string_agg(DISTINCT role, ', ') AS roles
FROM inherited GROUP BY own, type ORDER BY own, type DESC

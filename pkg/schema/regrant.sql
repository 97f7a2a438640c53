-- The statements that give each view or function in $1 its owner and its grantees. From one that existed
-- before, they take back what default privileges have just given it.
WITH wanted AS (
  SELECT * FROM json_to_recordset($1::json) AS wanted (name text, owner text, grantees text[], existed boolean)
),

object AS MATERIALIZED (
  SELECT * FROM wanted JOIN (
    SELECT 'view ' || relname, 'VIEW ' || oid::regclass, 'SELECT', oid::regclass::text, relowner, relacl FROM pg_class
    WHERE relkind = 'v' AND relnamespace = 'presstime'::regnamespace
    UNION ALL
    SELECT 'function ' || proname, 'FUNCTION ' || oid::regprocedure, 'EXECUTE', 'FUNCTION ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner))
    FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace
  ) found (name, words, privilege, target, owned_by, acl) USING (name)
),

statement (step, sql) AS (
  SELECT 1, format('ALTER %s OWNER TO %I', words, r.rolname)
  FROM object JOIN pg_roles r ON r.rolname = owner AND r.oid <> owned_by
  WHERE pg_has_role(r.oid, 'USAGE') AND has_schema_privilege(r.oid, 'presstime', 'CREATE')
  UNION
  SELECT 2, format('REVOKE ALL ON %s FROM %I', target, role)
  FROM object, aclexplode(acl) a, LATERAL (SELECT CASE WHEN a.grantee = 0 THEN 'public' ELSE pg_get_userbyid(a.grantee) END::text AS role) r
  WHERE existed AND a.grantee <> owned_by AND a.privilege_type = privilege AND role <> ALL (grantees)
  UNION
  SELECT 3, format('GRANT %s ON %s TO %I', privilege, target, role) FROM object, unnest(grantees) role
  WHERE role = 'public' OR role IN (SELECT rolname FROM pg_roles)
)

SELECT sql FROM statement ORDER BY step

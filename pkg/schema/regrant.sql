-- The statements that give the view or function ($1) named $2 to the roles in $3. They make $5 its owner
-- and, if it existed before ($4), take back what default privileges have just given it.
WITH object (name, privilege, target, owner, acl) AS (
  SELECT 'VIEW ' || oid::regclass, 'SELECT', oid::regclass::text, relowner, relacl FROM pg_class
  WHERE $1 = 'view' AND relname = $2::text AND relnamespace = 'presstime'::regnamespace
  UNION ALL
  SELECT 'FUNCTION ' || oid::regprocedure, 'EXECUTE', 'FUNCTION ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
  WHERE $1 = 'function' AND proname = $2::text AND pronamespace = 'presstime'::regnamespace
),

statement (step, sql) AS (
  SELECT 1, format('ALTER %s OWNER TO %I', name, r.rolname)
  FROM object JOIN pg_roles r ON r.rolname = $5::text AND r.oid <> owner
  WHERE pg_has_role(r.oid, 'USAGE') AND has_schema_privilege(r.oid, 'presstime', 'CREATE')
  UNION
  SELECT 2, format('REVOKE ALL ON %s FROM %I', target, role)
  FROM object, aclexplode(acl) a, LATERAL (SELECT CASE WHEN a.grantee = 0 THEN 'public' ELSE pg_get_userbyid(a.grantee) END::text AS role) r
  WHERE $4 AND a.grantee <> owner AND a.privilege_type = privilege AND role <> ALL ($3::text[])
  UNION
  SELECT 3, format('GRANT %s ON %s TO %I', privilege, target, role) FROM object, unnest($3::text[]) role
  WHERE role = 'public' OR role IN (SELECT rolname FROM pg_roles)
)

SELECT sql FROM statement ORDER BY step

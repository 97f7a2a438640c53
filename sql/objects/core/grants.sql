-- A view or function loses its grants when it is dropped, so migrate keeps a copy to restore.

-- It never notes that PUBLIC may call a function: for some, migrate has to take that back.
CREATE OR REPLACE FUNCTION presstime.remember_grants() RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  UPDATE presstime.definition d SET owner = found.owner, grantees = found.grantees
  FROM (
    SELECT d.name, pg_get_userbyid(o.owner)::text AS owner,
           ARRAY(SELECT DISTINCT CASE WHEN a.grantee = 0 THEN 'public' ELSE pg_get_userbyid(a.grantee)::text END COLLATE "C"
                 FROM aclexplode(o.acl) a
                 WHERE a.privilege_type IN ('SELECT', 'EXECUTE')
                   AND (a.grantee <> 0 OR o.name LIKE 'view %' OR 'public' = ANY (d.grantees))
                 ORDER BY 1) AS grantees
    FROM (SELECT 'view ' || relname AS name, relowner AS owner, coalesce(relacl, acldefault('r', relowner)) AS acl
          FROM pg_class WHERE relnamespace = 'presstime'::regnamespace AND relkind = 'v'
          UNION ALL
          SELECT 'function ' || proname, proowner, coalesce(proacl, acldefault('f', proowner))
          FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace) o
    JOIN presstime.definition d USING (name)
  ) found
  WHERE d.name = found.name AND (d.owner, d.grantees) <> (found.owner, found.grantees);
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.remember_grants FROM PUBLIC;
COMMENT ON FUNCTION presstime.remember_grants IS 'Notes who owns and who may use each view and function, for migrate to restore if one is dropped.';

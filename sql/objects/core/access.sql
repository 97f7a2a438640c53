-- What keeps a role from using a table. Each answer has its remedy, and is NULL if nothing does.

-- Only USING (true) is sure to show every row. WITH CHECK hides none: it fails the row that it refuses.
CREATE OR REPLACE FUNCTION presstime.hidden_rows(relation regclass, commands text[], who name DEFAULT current_user) RETURNS text
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  command     text;
  allowed     boolean;
  restriction name;
BEGIN
  IF NOT EXISTS (SELECT FROM pg_class c, pg_roles r
                 WHERE c.oid = relation AND c.relrowsecurity AND r.rolname = who AND NOT (r.rolsuper OR r.rolbypassrls)
                   AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE'))) THEN
    RETURN NULL;
  END IF;
  FOREACH command IN ARRAY commands LOOP
    SELECT bool_or(p.polpermissive AND (command = 'INSERT' OR pg_get_expr(p.polqual, p.polrelid) = 'true')),
           min(p.polname) FILTER (WHERE NOT p.polpermissive AND command <> 'INSERT' AND pg_get_expr(p.polqual, p.polrelid) <> 'true')
    INTO allowed, restriction
    FROM pg_policy p
    WHERE p.polrelid = relation
      AND p.polcmd::text IN ('*', CASE command WHEN 'SELECT' THEN 'r' WHEN 'INSERT' THEN 'a' WHEN 'UPDATE' THEN 'w' ELSE 'd' END)
      AND EXISTS (SELECT FROM unnest(p.polroles) role WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(who, role, 'USAGE') END);
    IF restriction IS NOT NULL THEN
      RETURN format('row-level security can hide rows of %s from %I, by the restrictive policy %I; limit that to other roles, or run: ALTER ROLE %2$I BYPASSRLS',
                    relation, who, restriction);
    ELSIF allowed IS NOT TRUE THEN
      RETURN format('row-level security can hide rows of %s from %I; give the role BYPASSRLS, or run: CREATE POLICY %I ON %1$s TO %2$I USING (true)',
                    relation, who, 'presstime_' || who);
    END IF;
  END LOOP;
  RETURN NULL;
END
$$;
COMMENT ON FUNCTION presstime.hidden_rows IS 'How row-level security keeps rows of a table from a role''s SELECT, INSERT, UPDATE or DELETE.';

CREATE OR REPLACE FUNCTION presstime.require_visible(commands text[], VARIADIC relations regclass[]) RETURNS boolean
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  relation regclass;
  cause    text;
BEGIN
  FOREACH relation IN ARRAY relations LOOP
    CONTINUE WHEN NOT row_security_active(relation);
    cause := presstime.hidden_rows(relation, commands);
    IF cause IS NOT NULL THEN
      RAISE insufficient_privilege USING MESSAGE = cause;
    END IF;
  END LOOP;
  RETURN true;
END
$$;
COMMENT ON FUNCTION presstime.require_visible IS 'Fails a statement that would take a row that is hidden from it for one that is gone.';

CREATE OR REPLACE FUNCTION presstime.missing_replica_identity(relation regclass) RETURNS text
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_publication) THEN
    RETURN NULL;
  END IF;
  RETURN (
    SELECT format('%s is in the publication %I and has no replica identity, so PostgreSQL refuses to update it; give it a primary key, or run: ALTER TABLE %1$s REPLICA IDENTITY FULL',
                  c.oid::regclass, p.pubname)
    FROM pg_class c, pg_publication p
    WHERE c.oid = ANY (relation || ARRAY(SELECT relid FROM pg_partition_tree(relation)))
      AND c.relkind = 'r' AND c.relreplident <> 'f' AND p.pubupdate
      AND NOT EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indimmediate
                        AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END)
      AND EXISTS (SELECT FROM pg_get_publication_tables(p.pubname) t
                  WHERE t.relid = c.oid OR t.relid IN (SELECT relid FROM pg_partition_ancestors(c.oid)))
    LIMIT 1);
END
$$;
COMMENT ON FUNCTION presstime.missing_replica_identity IS 'How logical replication keeps a table from being updated.';

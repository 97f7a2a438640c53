-- Each definition as the database has it, beside what migrate recorded. Printing one locks the
-- tables that it uses, so that is done only if its catalog row has changed, as after a restore.
-- The settings are those that change how PostgreSQL prints it.
SET LOCAL search_path = pg_catalog; SET LOCAL timezone = 'UTC'; SET LOCAL intervalstyle = postgres;
SET LOCAL quote_all_identifiers = off; SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off;

-- A view or trigger follows a table or column that is renamed, and so misses the one that takes its name.
WITH bound AS NOT MATERIALIZED (
  SELECT classid, objid, pg_identify_object_as_address(refclassid, refobjid, refobjsubid)::text COLLATE "C" AS name
  FROM pg_depend WHERE refclassid = 'pg_class'::regclass
),

object (name, oid, stamp, owner, acl, config) AS (
  SELECT 'view ' || c.relname, c.oid,
         md5(concat(r.oid, ' ', r.xmin, c.reloptions, ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum),
                    ARRAY(SELECT name FROM bound WHERE classid = 'pg_rewrite'::regclass AND objid = r.oid ORDER BY 1))),
         c.relowner, coalesce(c.relacl, acldefault('r', c.relowner)), NULL::text[]
  FROM pg_class c JOIN pg_rewrite r ON r.ev_class = c.oid AND r.rulename = '_RETURN'
  WHERE c.relnamespace = 'presstime'::regnamespace AND c.relkind = 'v'
  UNION ALL
  SELECT 'function ' || p.proname, p.oid,
         md5(concat(p.oid, p.prosrc, p.prosqlbody, p.proargdefaults, p.proconfig, p.prosecdef, p.provolatile, p.proparallel, p.proisstrict)),
         p.proowner, coalesce(p.proacl, acldefault('f', p.proowner)), p.proconfig
  FROM pg_depend d JOIN pg_proc p ON p.oid = d.objid
  WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = 'presstime'::regnamespace AND d.classid = 'pg_proc'::regclass
  UNION ALL
  SELECT 'trigger ' || t.tgname, t.oid,
         md5(concat(t.oid, ' ', t.xmin, ARRAY(SELECT name FROM bound WHERE classid = 'pg_trigger'::regclass AND objid = t.oid ORDER BY 1))), NULL, NULL, NULL
  FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
  WHERE p.pronamespace = 'presstime'::regnamespace AND NOT t.tgisinternal
  UNION ALL
  SELECT 'index ' || c.relname, c.oid, c.oid::text, NULL, NULL, NULL
  FROM pg_class c WHERE c.relnamespace = 'presstime'::regnamespace AND c.relkind = 'i'
),

live AS MATERIALIZED (
  SELECT name COLLATE "C", array_agg(oid) AS oids, string_agg(stamp, ' ' ORDER BY oid) AS stamp,
         pg_get_userbyid(min(owner))::text AS owner, min(acl::text) AS acl, min(config) AS config
  FROM object
  WHERE name = ANY ({{names}}::text[]) OR name IN (SELECT name FROM presstime.definition)
  GROUP BY 1
),

-- Most definitions have one of a few.
acl AS MATERIALIZED (
  SELECT acl, ARRAY(SELECT DISTINCT CASE WHEN a.grantee = 0 THEN 'public' ELSE pg_get_userbyid(a.grantee)::text END COLLATE "C"
                    FROM aclexplode(acl::aclitem[]) a WHERE a.privilege_type IN ('SELECT', 'EXECUTE') ORDER BY 1) AS grantees
  FROM live WHERE acl <> '{}' GROUP BY acl
)

SELECT name, live.stamp IS NOT NULL AS present, coalesce(live.stamp, '') AS stamp,
       CASE WHEN live.stamp = d.catalog_stamp THEN d.catalog_digest ELSE coalesce((
         SELECT md5(string_agg(printed, ' ' ORDER BY printed COLLATE "C"))
         FROM unnest(live.oids) o, LATERAL (
           SELECT CASE split_part(name, ' ', 1)
             WHEN 'view' THEN (SELECT concat(pg_get_viewdef(o), reloptions) FROM pg_class WHERE oid = o)
             WHEN 'function' THEN pg_get_functiondef(o)
             WHEN 'trigger' THEN (SELECT concat(pg_get_triggerdef(o), tgenabled IN ('O', 'A')) FROM pg_trigger WHERE oid = o)
             ELSE '' END AS printed) p), '') END AS digest,
       coalesce(live.owner, '') AS owner,
       coalesce((SELECT substr(setting, length('search_path=') + 1) FROM unnest(live.config) setting WHERE setting LIKE 'search_path=%'), '') AS search_path,
       coalesce(acl.grantees, '{}') AS grantees,
       d.name IS NOT NULL AS recorded,
       coalesce(d.source_digest, '') AS recorded_source,
       coalesce(d.catalog_digest, '') AS recorded_digest,
       coalesce(d.catalog_stamp, '') AS recorded_stamp,
       coalesce(d.owner, '') AS recorded_owner,
       coalesce(d.grantees, '{}') AS recorded_grantees,
       (d.server_version <> current_setting('server_version_num')::integer / 10000) IS TRUE AS other_server
FROM live LEFT JOIN acl USING (acl) FULL JOIN presstime.definition d USING (name)

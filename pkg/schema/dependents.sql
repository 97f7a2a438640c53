-- Objects of the application that are in the schema presstime, or depend on something of ours.
-- $1 has our own, each as its type and name.
WITH RECURSIVE inside AS (
  SELECT d.classid, d.objid,
         o.type || ' ' || coalesce((SELECT proname FROM pg_proc WHERE d.classid = 'pg_proc'::regclass AND oid = d.objid), o.name) AS name
  FROM pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
  WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = to_regnamespace('presstime') AND d.deptype = 'n'
),

-- With their parts: indexes, constraints, defaults, row types and the like.
ours (classid, objid) AS (
  SELECT classid, objid FROM inside WHERE name = ANY ($1::text[])
  UNION
  SELECT 'pg_trigger'::regclass::oid, oid FROM pg_trigger WHERE 'trigger ' || tgname = ANY ($1::text[])
  UNION
  SELECT d.classid, d.objid FROM ours JOIN pg_depend d ON (d.refclassid, d.refobjid) = (ours.classid, ours.objid)
  WHERE d.deptype IN ('a', 'i')
),

others AS (
  SELECT classid, objid, 0 AS objsubid FROM inside
  UNION
  SELECT d.classid, d.objid, d.objsubid FROM ours JOIN pg_depend d ON (d.refclassid, d.refobjid) = (ours.classid, ours.objid)
)

SELECT DISTINCT replace(pg_describe_object(classid, objid, objsubid), 'rule _RETURN on ', '')
FROM others WHERE (classid, objid) NOT IN (TABLE ours) ORDER BY 1

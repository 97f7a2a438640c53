-- The statements that give the roles which run a program the rights that it has needed since the schema version $1.
-- Such a role is known by a table that only its program writes.
SELECT DISTINCT format('GRANT %s %s ON %s TO %s', r.privilege, '(' || array_to_string(r.columns, ', ') || ')', r.object, a.grantee::regrole)
FROM presstime.rights r
JOIN (VALUES ('poller', 'presstime.heartbeat'::regclass), ('api', 'presstime.audit')) AS sign (program, written) USING (program)
JOIN pg_class c ON c.oid = sign.written, aclexplode(c.relacl) a
WHERE r.upgrade > $1 AND a.privilege_type = 'INSERT' AND a.grantee NOT IN (0, c.relowner)

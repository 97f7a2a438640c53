-- +goose Up
SET LOCAL lock_timeout = '500ms';

CREATE TABLE presstime.signed_out (
  session text COLLATE "C" PRIMARY KEY,
  until   timestamptz NOT NULL
);
COMMENT ON TABLE presstime.signed_out IS 'Sign-ins to the console that were ended before their time. Each sign-out deletes the rows that have run out.';
COMMENT ON COLUMN presstime.signed_out.session IS 'SHA-256 of the cookie.';
COMMENT ON COLUMN presstime.signed_out.until IS 'When the cookie has run out by any clock.';

-- The table goes to the owner of the installation, whoever upgrades it, and the api gets to use it.
-- +goose StatementBegin
DO $$
DECLARE
  owner regrole := (SELECT relowner FROM pg_class WHERE oid = 'presstime.schema_version'::regclass);
  api   regrole;
BEGIN
  FOR api IN
    SELECT a.grantee FROM pg_class c, aclexplode(c.relacl) a
    WHERE c.oid = 'presstime.audit'::regclass AND a.privilege_type = 'INSERT' AND a.grantee NOT IN (0, c.relowner)
  LOOP
    EXECUTE format('GRANT SELECT, INSERT, DELETE ON presstime.signed_out TO %s', api);
  END LOOP;
  IF pg_has_role(owner, 'USAGE') AND has_schema_privilege(owner, 'presstime', 'CREATE') THEN
    EXECUTE format('ALTER TABLE presstime.signed_out OWNER TO %s', owner);
  END IF;
END
$$;
-- +goose StatementEnd

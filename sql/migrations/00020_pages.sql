-- +goose Up
CREATE TABLE presstime.folder (
  kind    text COLLATE "C" NOT NULL,
  dir     text NOT NULL,
  path    text NOT NULL,
  mark    text NOT NULL,
  batches bigint NOT NULL DEFAULT 0,
  PRIMARY KEY (kind, dir)
);
COMMENT ON TABLE presstime.folder IS 'Each folder that a pages sink has written. It is known by its file .presstime-MARK-BATCHES.';
COMMENT ON COLUMN presstime.folder.kind IS 'deliver:SINK.';
COMMENT ON COLUMN presstime.folder.dir IS 'The sink''s dir, which may be relative.';
COMMENT ON COLUMN presstime.folder.path IS 'The absolute path at which it was last written.';
COMMENT ON COLUMN presstime.folder.mark IS 'A random name, given when the sink adopted it.';
COMMENT ON COLUMN presstime.folder.batches IS 'How many were written since. A folder whose file has a lower number is an older copy.';

-- It goes to the owner of the installation, whoever upgrades it. Whoever delivers gets to use it.
-- +goose StatementBegin
DO $$
DECLARE
  owner     regrole := (SELECT relowner FROM pg_class WHERE oid = 'presstime.schema_version'::regclass);
  deliverer regrole;
BEGIN
  FOR deliverer IN SELECT a.grantee FROM pg_class c, aclexplode(c.relacl) a
                   WHERE c.oid = 'presstime.delivery'::regclass AND a.privilege_type = 'UPDATE' AND a.grantee NOT IN (0, c.relowner) LOOP
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON presstime.folder TO %s', deliverer);
  END LOOP;
  IF pg_has_role(owner, 'USAGE') AND has_schema_privilege(owner, 'presstime', 'CREATE') THEN
    EXECUTE format('ALTER TABLE presstime.folder OWNER TO %s', owner);
  END IF;
END
$$;
-- +goose StatementEnd

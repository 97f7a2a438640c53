-- +goose Up
SET LOCAL lock_timeout = '500ms';

ALTER TABLE presstime.preview_link ADD maker text;
COMMENT ON COLUMN presstime.preview_link.maker IS 'The link''s secret, signed by the token that made it. NULL for a link of schema version 18, until an api starts.';

-- The api fills it in for the links that there are.
-- +goose StatementBegin
DO $$
DECLARE
  api regrole;
BEGIN
  FOR api IN SELECT a.grantee FROM pg_class c, aclexplode(c.relacl) a
             WHERE c.oid = 'presstime.preview_link'::regclass AND a.privilege_type = 'INSERT' AND a.grantee NOT IN (0, c.relowner) LOOP
    EXECUTE format('GRANT UPDATE (maker) ON presstime.preview_link TO %s', api);
  END LOOP;
END
$$;
-- +goose StatementEnd

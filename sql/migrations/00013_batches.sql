-- +goose Up
SET LOCAL lock_timeout = '500ms';

-- failure_by_next_attempt is the same index.
DROP INDEX IF EXISTS presstime.failure_to_retry;

CREATE TYPE presstime.checked_news AS (
  id           bigint,
  row_version  xid,
  article_id   bigint,      -- NULL before the first publish
  down         boolean,
  author_id    bigint,
  author_name  text,
  channel_name text,
  published_at timestamptz, -- the date that readers see
  due_at       timestamptz, -- when its lateness counts from
  age_from     timestamptz, -- when its age counts from
  too_old      boolean,
  problem      text         -- why it cannot go out
);
COMMENT ON TYPE presstime.checked_news IS 'A due news, with what publishing it needs from other tables.';

-- It goes to the owner of the installation, whoever upgrades it.
-- +goose StatementBegin
DO $$
DECLARE
  owner regrole := (SELECT relowner FROM pg_class WHERE oid = 'presstime.schema_version'::regclass);
BEGIN
  IF pg_has_role(owner, 'USAGE') AND has_schema_privilege(owner, 'presstime', 'CREATE') THEN
    EXECUTE format('ALTER TYPE presstime.checked_news OWNER TO %s', owner);
  END IF;
END
$$;
-- +goose StatementEnd

-- The api now reads every part of the view jobs. Whoever was granted one part gets the others.
-- +goose StatementBegin
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('GRANT SELECT ON %s TO %s', part.oid::regclass, a.grantee::regrole)
    FROM pg_class granted, aclexplode(granted.relacl) a, pg_class part
    WHERE granted.oid = to_regclass('presstime.deadline_jobs') AND a.privilege_type = 'SELECT' AND a.grantee NOT IN (0, granted.relowner)
      AND part.relnamespace = granted.relnamespace AND part.relname IN ('publish_jobs', 'takedown_jobs', 'delivery_jobs')
  LOOP
    EXECUTE statement;
  END LOOP;
END
$$;
-- +goose StatementEnd

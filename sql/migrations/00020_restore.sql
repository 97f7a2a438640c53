-- +goose Up
SET LOCAL lock_timeout = '500ms';

CREATE SEQUENCE presstime.jumped_for MINVALUE -9223372036854775808;
COMMENT ON SEQUENCE presstime.jumped_for IS 'A hash of the database in which ids last jumped. It is a sequence because no rollback undoes one.';

ALTER TABLE presstime.failure ADD age_from timestamptz;
COMMENT ON COLUMN presstime.failure.row_version IS 'The row''s xmin when it failed. Any edit changes that, which voids this record unless it has age_from.';
COMMENT ON COLUMN presstime.failure.age_from IS 'If --max-age parked it: the time that its age counts from. The record holds until that time changes.';

UPDATE presstime.failure SET age_from = due_at WHERE kind = 'release' AND last_error LIKE 'older than the age limit of %';

-- Older versions noted no time, and a dump may have changed every xmin. So news also stays parked if it was past the limit when it was parked.
-- +goose StatementBegin
DO $$
DECLARE
  session_zone constant text := current_setting('timezone');
BEGIN
  IF to_regclass('wm_news') IS NULL OR NOT EXISTS (SELECT FROM presstime.failure WHERE kind = 'publish') THEN
    RETURN;
  END IF;
  PERFORM set_config('timezone', timezone, true) FROM presstime.installation;
  UPDATE presstime.failure f SET age_from = n.age_from
  FROM (SELECT id::text AS key, xmin AS row_version,
               coalesce(greatest(publish_time, CASE WHEN article_id <> 0 THEN submited_time END), submited_time, created_time)::timestamptz AS age_from
        FROM wm_news WHERE status IN (4, 8)) n
  WHERE f.kind = 'publish' AND f.key = n.key AND f.last_error LIKE 'older than the age limit of %'
    AND (f.row_version = n.row_version
         OR n.age_from < f.failed_at - coalesce(substring(f.last_error FROM 'limit of (\d+)h')::integer, 0) * interval '1 hour');
  PERFORM set_config('timezone', session_zone, true);
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
DO $$
DECLARE
  owner regrole := (SELECT relowner FROM pg_class WHERE oid = 'presstime.schema_version'::regclass);
BEGIN
  IF pg_has_role(owner, 'USAGE') AND has_schema_privilege(owner, 'presstime', 'CREATE') THEN
    EXECUTE format('ALTER SEQUENCE presstime.jumped_for OWNER TO %s', owner);
  END IF;
END
$$;
-- +goose StatementEnd

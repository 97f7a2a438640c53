-- What migrate itself keeps. It is made before any migration, as the settings say how to go on.
CREATE TABLE IF NOT EXISTS presstime.installation (
  only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  layout           text NOT NULL,
  channel_table    text NOT NULL,
  timezone         text NOT NULL,
  tables           text[] NOT NULL DEFAULT '{}',
  finished_version bigint NOT NULL DEFAULT 0
);
COMMENT ON TABLE presstime.installation IS 'The settings of poller migrate. Change them with its flags.';
COMMENT ON COLUMN presstime.installation.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN presstime.installation.layout IS 'ap or wm; empty under --no-articles.';
COMMENT ON COLUMN presstime.installation.channel_table IS 'ap_channel, ad_channel or wm_channel; empty under --no-articles.';
COMMENT ON COLUMN presstime.installation.timezone IS 'A copy of timezone(), to restore that from.';
COMMENT ON COLUMN presstime.installation.tables IS 'The business tables, each with its schema.';
COMMENT ON COLUMN presstime.installation.finished_version IS 'The schema version whose definitions were installed last.';

CREATE TABLE IF NOT EXISTS presstime.definition (
  name           text COLLATE "C" PRIMARY KEY,
  source_digest  text NOT NULL,
  catalog_digest text NOT NULL,
  catalog_stamp  text NOT NULL,
  server_version integer NOT NULL,
  owner          text NOT NULL,
  grantees       text[] COLLATE "C" NOT NULL
);
COMMENT ON TABLE presstime.definition IS 'Each view, function and trigger as migrate installed it.';
COMMENT ON COLUMN presstime.definition.name IS 'Its type and name, such as "view jobs".';
COMMENT ON COLUMN presstime.definition.source_digest IS 'A hash of the SQL that created it.';
COMMENT ON COLUMN presstime.definition.catalog_digest IS 'A hash of the SQL that PostgreSQL printed for it then.';
COMMENT ON COLUMN presstime.definition.catalog_stamp IS 'While its catalog row still has this, it need not be printed again.';
COMMENT ON COLUMN presstime.definition.server_version IS 'The major version of PostgreSQL then. Another may print it differently.';
COMMENT ON COLUMN presstime.definition.owner IS 'The role that owns it; empty for a trigger or index.';
COMMENT ON COLUMN presstime.definition.grantees IS 'The roles that may read or call it.';

-- Every program reads both, with whatever grants it has had since before an upgrade.
GRANT SELECT ON presstime.installation, presstime.definition TO PUBLIC;

-- They go to the owner of the installation, whoever upgrades it.
DO $$
DECLARE
  owner regrole := (SELECT relowner FROM pg_class WHERE oid = 'presstime.schema_version'::regclass);
BEGIN
  IF pg_has_role(owner, 'USAGE') AND has_schema_privilege(owner, 'presstime', 'CREATE') THEN
    EXECUTE format('ALTER TABLE presstime.installation OWNER TO %s; ALTER TABLE presstime.definition OWNER TO %1$s', owner);
  END IF;
END
$$;

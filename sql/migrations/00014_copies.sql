-- +goose Up
SET LOCAL lock_timeout = '500ms';
LOCK presstime.takedown, presstime.event, presstime.kind, presstime.delivery;

-- The default comes second, so that stored events keep their ids.
ALTER TABLE presstime.event ADD nonce text;
ALTER TABLE presstime.event ALTER nonce SET DEFAULT right(gen_random_uuid()::text, 12);
COMMENT ON COLUMN presstime.event.nonce IS 'The random part of the id that receivers see. NULL for an event from before schema version 14.';

ALTER TABLE presstime.kind ADD keeps_copies boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN presstime.kind.keeps_copies IS 'It is a pages or search sink.';

ALTER TABLE presstime.delivery ADD removal boolean NOT NULL DEFAULT false, ADD without_nonce boolean;
UPDATE presstime.delivery d SET removal = true FROM presstime.event e WHERE e.id = d.event_id AND e.type = 'article.down';
CREATE INDEX delivery_removals ON presstime.delivery (kind, (last_error IS NOT NULL), next_attempt_at, event_id) WHERE removal;
CREATE INDEX delivery_removals_by_age ON presstime.delivery (kind, due_at) WHERE removal;
COMMENT ON COLUMN presstime.delivery.removal IS 'Its article was hidden from readers, so it goes before other articles'' deliveries.';
COMMENT ON COLUMN presstime.delivery.without_nonce IS 'A poller that knows no nonce tried it first, so its id stays without. NULL until one that does has claimed it.';

ALTER TABLE presstime.takedown ADD article_ids bigint[] NOT NULL DEFAULT '{}', ADD news_deleted boolean NOT NULL DEFAULT false;
CREATE INDEX takedown_by_article ON presstime.takedown USING gin (article_ids) WITH (fastupdate = off);
COMMENT ON COLUMN presstime.takedown.article_ids IS 'Articles that the news has had. They go down even if it no longer names them.';
COMMENT ON COLUMN presstime.takedown.news_deleted IS 'Its news is gone. A row of wm_news that has the same id is another one.';

-- +goose StatementBegin
DO $$
BEGIN
  IF EXISTS (SELECT FROM presstime.takedown) THEN
    UPDATE presstime.takedown t SET article_ids = ARRAY[n.article_id] FROM wm_news n WHERE n.id = t.news_id AND n.article_id <> 0;
    UPDATE presstime.takedown t SET news_deleted = true
    WHERE NOT EXISTS (SELECT FROM wm_news n WHERE n.id = t.news_id) AND NOT row_security_active('wm_news');
  END IF;
  -- Only its events still tell which article a deleted news had.
  IF EXISTS (SELECT FROM presstime.takedown WHERE news_deleted) THEN
    UPDATE presstime.takedown t SET article_ids = ARRAY[e.article_id]
    FROM presstime.event e WHERE t.news_deleted AND e.article_id IS NOT NULL AND e.data ->> 'newsId' = t.news_id::text;
  END IF;
END
$$;
-- +goose StatementEnd

CREATE TABLE presstime.copy (
  kind       text COLLATE "C" NOT NULL,
  article_id bigint NOT NULL,
  store      text NOT NULL,
  paths      text[] NOT NULL,
  unreached  text[] NOT NULL,
  appears_at timestamptz,
  PRIMARY KEY (kind, article_id)
);
CREATE INDEX copy_to_appear ON presstime.copy (kind, appears_at) WHERE appears_at IS NOT NULL;
COMMENT ON TABLE presstime.copy IS 'Where each pages or search sink puts each article. A row is written before the page, and outlasts it.';
COMMENT ON COLUMN presstime.copy.kind IS 'deliver:SINK.';
COMMENT ON COLUMN presstime.copy.article_id IS 'The ap_article.';
COMMENT ON COLUMN presstime.copy.store IS 'The folder, the bucket and prefix, or the index or alias that the sink had, with its host.';
COMMENT ON COLUMN presstime.copy.paths IS 'In that store: the paths of its pages, or the indices that it was written to.';
COMMENT ON COLUMN presstime.copy.unreached IS 'Addresses outside that store at which it may be shown. The sink cannot remove those.';
COMMENT ON COLUMN presstime.copy.appears_at IS 'Its date, if only that keeps it from readers. The sink writes it then.';

-- It has no unique key but its id, so that adding a row never makes the application wait.
CREATE TABLE presstime.former_url (
  article_id bigint NOT NULL,
  id         bigint GENERATED ALWAYS AS IDENTITY,
  url        text NOT NULL,
  PRIMARY KEY (article_id, id)
);
COMMENT ON TABLE presstime.former_url IS 'What ap_article.static_url held before it was changed, or its row deleted.';
COMMENT ON COLUMN presstime.former_url.article_id IS 'The ap_article.';
COMMENT ON COLUMN presstime.former_url.id IS 'The newest has the highest.';
COMMENT ON COLUMN presstime.former_url.url IS 'The address.';

CREATE TABLE presstime.origin (
  id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  database      text NOT NULL,
  noticed_at    timestamptz NOT NULL DEFAULT now(),
  least_version bigint NOT NULL
);
COMMENT ON TABLE presstime.origin IS 'Each database that has held this installation. A restore or a promotion adds a row.';
COMMENT ON COLUMN presstime.origin.id IS 'The row id.';
COMMENT ON COLUMN presstime.origin.database IS 'What presstime.database_identity() returned.';
COMMENT ON COLUMN presstime.origin.noticed_at IS 'When it was first seen.';
COMMENT ON COLUMN presstime.origin.least_version IS 'From then on, an older article''s next version is at least this. 0 in the first row.';

-- They go to the owner of the installation, whoever upgrades it. Whoever delivers gets to use them.
-- +goose StatementBegin
DO $$
DECLARE
  owner     regrole := (SELECT relowner FROM pg_class WHERE oid = 'presstime.schema_version'::regclass);
  deliverer regrole;
BEGIN
  FOR deliverer IN SELECT a.grantee FROM pg_class c, aclexplode(c.relacl) a
                   WHERE c.oid = 'presstime.delivery'::regclass AND a.privilege_type = 'UPDATE' AND a.grantee NOT IN (0, c.relowner) LOOP
    EXECUTE format('GRANT SELECT, INSERT, UPDATE ON presstime.copy TO %s; GRANT SELECT ON presstime.former_url TO %1$s', deliverer);
  END LOOP;
  IF pg_has_role(owner, 'USAGE') AND has_schema_privilege(owner, 'presstime', 'CREATE') THEN
    EXECUTE format('ALTER TABLE presstime.copy OWNER TO %s; ALTER TABLE presstime.former_url OWNER TO %1$s; '
                   'ALTER TABLE presstime.origin OWNER TO %1$s', owner);
  END IF;
END
$$;
-- +goose StatementEnd

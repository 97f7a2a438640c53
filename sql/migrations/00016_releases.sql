-- +goose Up
SET LOCAL lock_timeout = '500ms';
LOCK presstime.article, presstime.kind;

CREATE TABLE presstime.release (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name       text NOT NULL,
  due_at     timestamptz NOT NULL,
  set_at     timestamptz NOT NULL DEFAULT now(),
  blocked_at timestamptz,
  state      text NOT NULL DEFAULT 'open' CONSTRAINT known_state CHECK (state IN ('open', 'published', 'cancelled')),
  closed_at  timestamptz
);
CREATE INDEX release_queue ON presstime.release (due_at, id) WHERE state = 'open';
CREATE INDEX release_closed ON presstime.release (closed_at) WHERE closed_at IS NOT NULL;
COMMENT ON TABLE presstime.release IS 'News that goes out or comes down in one commit. Use create_release(), and read the view releases.';
COMMENT ON COLUMN presstime.release.id IS 'Its key in jobs and history.';
COMMENT ON COLUMN presstime.release.name IS 'What editors call it.';
COMMENT ON COLUMN presstime.release.due_at IS 'Its time, which is also the date of its articles.';
COMMENT ON COLUMN presstime.release.set_at IS 'When that time was chosen. Lateness never counts from before it.';
COMMENT ON COLUMN presstime.release.blocked_at IS 'When release.blocked was emitted for that time.';
COMMENT ON COLUMN presstime.release.state IS 'open, published or cancelled.';
COMMENT ON COLUMN presstime.release.closed_at IS 'When it was published or cancelled.';

CREATE TABLE presstime.release_member (
  release_id bigint NOT NULL REFERENCES presstime.release ON DELETE CASCADE,
  news_id    bigint NOT NULL,
  take_down  boolean NOT NULL,
  open       boolean NOT NULL DEFAULT true,
  own_time   timestamptz,
  held_time  timestamptz,
  deleted    boolean NOT NULL DEFAULT false,
  articles   bigint[] NOT NULL DEFAULT '{}',
  PRIMARY KEY (release_id, news_id)
);
CREATE UNIQUE INDEX one_open_release ON presstime.release_member (news_id) WHERE open;
COMMENT ON TABLE presstime.release_member IS 'The news of each release. Read the view release_members.';
COMMENT ON COLUMN presstime.release_member.release_id IS 'The release.';
COMMENT ON COLUMN presstime.release_member.news_id IS 'The wm_news.';
COMMENT ON COLUMN presstime.release_member.take_down IS 'It is to come down, and not to go out.';
COMMENT ON COLUMN presstime.release_member.open IS 'The release is.';
COMMENT ON COLUMN presstime.release_member.own_time IS 'The publish_time that it gets back if it leaves.';
COMMENT ON COLUMN presstime.release_member.held_time IS 'The publish_time that the release gave it, as the column stored that.';
COMMENT ON COLUMN presstime.release_member.deleted IS 'Its news has been deleted, so another with that id is no member.';
COMMENT ON COLUMN presstime.release_member.articles IS 'Articles that its news has had and no longer names. A takedown reaches them too.';

CREATE TABLE presstime.in_review (
  news_id bigint PRIMARY KEY,
  due_at  timestamptz NOT NULL,
  noticed boolean NOT NULL DEFAULT false
);
CREATE INDEX in_review_queue ON presstime.in_review (due_at) WHERE NOT noticed;
COMMENT ON TABLE presstime.in_review IS 'News that was in review while its time was still to come, and that nobody has acted on. Read the view missed.';
COMMENT ON COLUMN presstime.in_review.news_id IS 'The wm_news.';
COMMENT ON COLUMN presstime.in_review.due_at IS 'Its publish_time.';
COMMENT ON COLUMN presstime.in_review.noticed IS 'news.missed has been emitted.';

CREATE TABLE presstime.correction (
  news_id   bigint PRIMARY KEY,
  keep_date boolean NOT NULL,
  asked     boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE presstime.correction IS 'Corrections made through the api and not yet published. Their articles keep their switches.';
COMMENT ON COLUMN presstime.correction.news_id IS 'The wm_news.';
COMMENT ON COLUMN presstime.correction.keep_date IS 'Its publish_time says when it goes out, and does not date the article.';
COMMENT ON COLUMN presstime.correction.asked IS 'An editor chose keep_date. Otherwise that holds until the correction is given a time.';

ALTER TABLE presstime.article ADD updated_at timestamptz, ADD revisions integer NOT NULL DEFAULT 0;
COMMENT ON COLUMN presstime.article.updated_at IS 'When it was last published again.';
COMMENT ON COLUMN presstime.article.revisions IS 'The number of its latest revision.';

CREATE TABLE presstime.revision (
  article_id   bigint NOT NULL,
  number       integer NOT NULL,
  replaced_at  timestamptz NOT NULL DEFAULT now(),
  publish_time timestamptz,
  title        text,
  author_name  text,
  channel_id   bigint,
  channel_name text,
  layout       integer,
  images       text,
  labels       text,
  content      text,
  PRIMARY KEY (article_id, number)
);
CREATE INDEX revision_by_time ON presstime.revision (replaced_at);
COMMENT ON TABLE presstime.revision IS 'What an article was before each re-publish.';
COMMENT ON COLUMN presstime.revision.article_id IS 'The ap_article.';
COMMENT ON COLUMN presstime.revision.number IS 'Counts from 1 for each article.';
COMMENT ON COLUMN presstime.revision.replaced_at IS 'When the next version was published.';
COMMENT ON COLUMN presstime.revision.publish_time IS 'As it was in ap_article.';
COMMENT ON COLUMN presstime.revision.title IS 'As it was in ap_article.';
COMMENT ON COLUMN presstime.revision.author_name IS 'As it was in ap_article.';
COMMENT ON COLUMN presstime.revision.channel_id IS 'As it was in ap_article.';
COMMENT ON COLUMN presstime.revision.channel_name IS 'As it was in ap_article.';
COMMENT ON COLUMN presstime.revision.layout IS 'As it was in ap_article.';
COMMENT ON COLUMN presstime.revision.images IS 'As it was in ap_article.';
COMMENT ON COLUMN presstime.revision.labels IS 'As it was in ap_article.';
COMMENT ON COLUMN presstime.revision.content IS 'As it was in ap_article_content.';

CREATE TABLE presstime.preview_link (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  news_id    bigint NOT NULL,
  secret     text NOT NULL,
  created_by text NOT NULL,
  expires_at timestamptz NOT NULL,
  publishes  integer NOT NULL
);
CREATE INDEX preview_link_by_news ON presstime.preview_link (news_id);
COMMENT ON TABLE presstime.preview_link IS 'Links that show a news to someone with no token. Deleting a row revokes its link.';
COMMENT ON COLUMN presstime.preview_link.id IS 'The first part of the link.';
COMMENT ON COLUMN presstime.preview_link.news_id IS 'The wm_news.';
COMMENT ON COLUMN presstime.preview_link.secret IS 'The key that signs the link.';
COMMENT ON COLUMN presstime.preview_link.created_by IS 'The name of the token.';
COMMENT ON COLUMN presstime.preview_link.expires_at IS 'When it ends.';
COMMENT ON COLUMN presstime.preview_link.publishes IS 'How often the news had been published. One more ends the link, so that it shows no later draft.';

ALTER TABLE presstime.kind ADD design text;
COMMENT ON COLUMN presstime.kind.design IS 'For the site''s pages sink, its template and the settings that go into it, as JSON. Previews use them.';

COMMENT ON COLUMN presstime.audit.action IS 'What was done, such as edit, approve or pause.';

-- The tables go to the owner of the installation, whoever upgrades it. Pollers and the api get what they now use.
-- +goose StatementBegin
DO $$
DECLARE
  owner     regrole := (SELECT relowner FROM pg_class WHERE oid = 'presstime.schema_version'::regclass);
  statement text;
  name      text;
BEGIN
  FOR statement IN
    SELECT format(needed, a.grantee::regrole)
    FROM (VALUES ('presstime.article', 'GRANT SELECT, UPDATE, DELETE ON presstime.release, presstime.in_review TO %1$s;
                                        GRANT SELECT ON presstime.release_member TO %1$s;
                                        GRANT SELECT, DELETE ON presstime.correction TO %1$s;
                                        GRANT SELECT, INSERT, DELETE ON presstime.revision TO %1$s;
                                        GRANT SELECT (id, expires_at), DELETE ON presstime.preview_link TO %1$s'),
                 ('presstime.idempotency', 'GRANT SELECT ON presstime.release, presstime.release_member, presstime.in_review,
                                                            presstime.article, presstime.revision TO %1$s;
                                            GRANT SELECT, INSERT, UPDATE ON presstime.correction TO %1$s;
                                            GRANT SELECT, INSERT, DELETE ON presstime.preview_link TO %1$s')) AS sign (relation, needed)
    JOIN pg_class c ON c.oid = relation::regclass, aclexplode(c.relacl) a
    WHERE a.privilege_type = 'INSERT' AND a.grantee NOT IN (0, c.relowner)
  LOOP
    EXECUTE statement;
  END LOOP;
  IF pg_has_role(owner, 'USAGE') AND has_schema_privilege(owner, 'presstime', 'CREATE') THEN
    FOREACH name IN ARRAY '{release, release_member, in_review, correction, revision, preview_link}'::text[] LOOP
      EXECUTE format('ALTER TABLE presstime.%I OWNER TO %s', name, owner);
    END LOOP;
  END IF;
END
$$;
-- +goose StatementEnd

-- +goose Up
SET LOCAL lock_timeout = '500ms';
LOCK presstime.preview_link, presstime.article, presstime.event, presstime.schedule_run, presstime.schedule, presstime.deadline, presstime.kind, presstime.heartbeat, presstime.failure, presstime.delivery, presstime.done, presstime.tally;

-- Version 18 gave an article.resync that had no lease an infinite one.
UPDATE presstime.delivery SET leased_until = NULL WHERE leased_until = 'infinity';

-- An event loses its nonce if a poller for version 11 has sent it without, and may have to again. Version 18 set without_nonce
-- at each claim, so a delivery that was tried and has none was tried by such a poller. Pages and search are sent no id.
-- +goose StatementBegin
DO $$
DECLARE
  bare  bigint[];
  mixed boolean;
BEGIN
  SELECT array_agg(event_id), bool_or(also_with) INTO bare, mixed
  FROM (SELECT d.event_id, bool_or(NOT d.without_nonce) AS also_with
        FROM presstime.delivery d JOIN presstime.kind k USING (kind) JOIN presstime.event e ON e.id = d.event_id
        WHERE NOT k.keeps_copies AND e.nonce IS NOT NULL
        GROUP BY d.event_id HAVING bool_or(coalesce(d.without_nonce, d.lease IS NOT NULL OR d.last_error IS NOT NULL))) sent;
  IF mixed THEN
    RAISE 'a pending event has gone to two sinks under different ids: let it be delivered first, or accept that a repeat has a new id with: '
          'UPDATE presstime.delivery SET without_nonce = false';
  END IF;
  UPDATE presstime.event SET nonce = NULL WHERE id = ANY (bare);
END
$$;
-- +goose StatementEnd
ALTER TABLE presstime.delivery DROP without_nonce;

-- Version 18 parked the members of releases, so that a poller for version 11 passed over them.
DELETE FROM presstime.failure WHERE kind = 'publish' AND attempts = 0 AND last_error = 'it goes out only with its release';

ALTER TABLE presstime.kind
  ADD digest text NOT NULL DEFAULT '', ADD settings jsonb NOT NULL DEFAULT '{}', ADD recipient text NOT NULL DEFAULT '',
  ADD removed_at timestamptz, ADD former_name text COLLATE "C", ADD next_name text COLLATE "C", ADD election text, ADD first_election text,
  ADD paused_by text CONSTRAINT known_pause CHECK (paused_by IN ('file', 'guard', 'copy')),
  ADD guard_due boolean NOT NULL DEFAULT false, ADD guard_reason text;

-- An older poller knows no definition in force, so it must do no work. It now fails to register a kind, and to read the
-- schedules, where it would otherwise charge each slot an attempt. Its other passes fail as presstime.paused is gone.
ALTER TABLE presstime.kind ALTER digest DROP DEFAULT;
ALTER TABLE presstime.schedule_run RENAME triggered TO is_trigger;

COMMENT ON COLUMN presstime.kind.digest IS 'A hash of the definition in force. Empty for a built-in kind, and until a poller has put one in force.';
COMMENT ON COLUMN presstime.kind.settings IS 'A hash of each setting of that definition, by its key. Secrets are left out.';
COMMENT ON COLUMN presstime.kind.recipient IS 'For a webhook, a hash of its whole URL and headers. A secret there may also say who gets the events.';
COMMENT ON COLUMN presstime.kind.removed_at IS 'When it left the leader''s file. Since then no definition is in force.';
COMMENT ON COLUMN presstime.kind.former_name IS 'The kind that it was before its latest rename.';
COMMENT ON COLUMN presstime.kind.next_name IS 'The kind that it is to become, while a rename waits.';
COMMENT ON COLUMN presstime.kind.election IS 'The --election-name of the processes that work on it. NULL while only a standby has it.';
COMMENT ON COLUMN presstime.kind.first_election IS 'The one that had it first, and gets it back after an absence.';
COMMENT ON COLUMN presstime.kind.paused_by IS 'What paused it, if no operator or destination did: file (paused: true), guard, or copy (a restore).';
COMMENT ON COLUMN presstime.kind.guard_due IS 'It is a new or changed rule that waits for its rows to be counted.';
COMMENT ON COLUMN presstime.kind.guard_reason IS 'What that count found, until the rule is resumed.';

ALTER TABLE presstime.deadline DROP CONSTRAINT deadline_kind_fkey, ADD FOREIGN KEY (kind) REFERENCES presstime.kind ON DELETE CASCADE ON UPDATE CASCADE;
ALTER TABLE presstime.schedule DROP CONSTRAINT schedule_kind_fkey, ADD FOREIGN KEY (kind) REFERENCES presstime.kind ON DELETE CASCADE ON UPDATE CASCADE;
ALTER TABLE presstime.schedule_run DROP CONSTRAINT schedule_run_kind_fkey, ADD FOREIGN KEY (kind) REFERENCES presstime.schedule ON DELETE CASCADE ON UPDATE CASCADE;

CREATE TABLE presstime.replaced (
  election text NOT NULL,
  kind     text COLLATE "C" NOT NULL,
  digest   text NOT NULL,
  at       timestamptz NOT NULL DEFAULT clock_timestamp(),
  times    bigint NOT NULL DEFAULT 1,
  PRIMARY KEY (election, kind, digest)
);
COMMENT ON TABLE presstime.replaced IS 'Definitions that were once in force. Only a process that has read its file since may bring one back.';
COMMENT ON COLUMN presstime.replaced.election IS 'Whose leader replaced it. Empty if it was forgotten, which holds for all.';
COMMENT ON COLUMN presstime.replaced.kind IS 'The kind.';
COMMENT ON COLUMN presstime.replaced.digest IS 'The definition''s hash; or "none", for a file without the kind.';
COMMENT ON COLUMN presstime.replaced.at IS 'When it was last replaced.';
COMMENT ON COLUMN presstime.replaced.times IS 'How often it has been, which tells a later time from an earlier one whatever the clock does.';

-- One view reads kinds_of. It cannot be dropped without those of the application that depend on it, so it is emptied, and defined anew afterwards.
-- +goose StatementBegin
DO $$
BEGIN
  IF to_regclass('presstime.unattended_kinds') IS NOT NULL THEN
    CREATE OR REPLACE VIEW presstime.unattended_kinds AS SELECT kind, false AS others_at_work FROM presstime.kind;
    DELETE FROM presstime.definition WHERE name = 'view unattended_kinds';
  END IF;
END
$$;
-- +goose StatementEnd

DELETE FROM presstime.heartbeat;
ALTER TABLE presstime.heartbeat
  DROP CONSTRAINT heartbeat_pkey, DROP kinds_of, ALTER kinds SET NOT NULL,
  ADD process text PRIMARY KEY, ADD election text NOT NULL, ADD digests text[] NOT NULL, ADD stale boolean NOT NULL DEFAULT false,
  ADD stalled text[] NOT NULL DEFAULT '{}';
ALTER TABLE presstime.heartbeat SET (toast_tuple_target = 256); -- long lists are then kept apart, and not copied with each beat
COMMENT ON COLUMN presstime.heartbeat.role IS 'leader, standby or acting; or once, for poller once.';
COMMENT ON COLUMN presstime.heartbeat.kinds IS 'The kinds of job that it has.';
COMMENT ON COLUMN presstime.heartbeat.process IS 'A random name, which no other process has.';
COMMENT ON COLUMN presstime.heartbeat.election IS 'Its --election-name.';
COMMENT ON COLUMN presstime.heartbeat.digests IS 'The hash of its definition of each of those kinds.';
COMMENT ON COLUMN presstime.heartbeat.stalled IS 'The rules whose latest poll it has not finished.';
COMMENT ON COLUMN presstime.heartbeat.stale IS 'A leader has replaced a part of its file since it read that.';

CREATE TABLE presstime.leader (
  election   text PRIMARY KEY,
  process    text NOT NULL,
  renewed_at timestamptz NOT NULL,
  until      timestamptz NOT NULL
);
COMMENT ON TABLE presstime.leader IS 'The replica at work in each election, written with its heartbeat. Read the view pollers.';
COMMENT ON COLUMN presstime.leader.election IS 'The --election-name.';
COMMENT ON COLUMN presstime.leader.process IS 'The replica, as in heartbeat.';
COMMENT ON COLUMN presstime.leader.renewed_at IS 'Its latest heartbeat as such.';
COMMENT ON COLUMN presstime.leader.until IS 'When a replica with no etcd may take over.';

-- It has no index, so pg_repack leaves it alone.
CREATE TABLE presstime.home (
  database_oid oid NOT NULL,
  table_oid    oid NOT NULL,
  written_by   xid
);
ALTER TABLE presstime.home REPLICA IDENTITY FULL;
GRANT SELECT ON presstime.home TO PUBLIC;
COMMENT ON TABLE presstime.home IS 'One row that describes its own place. In a copy of the database it does not fit, and sinks are paused.';
COMMENT ON COLUMN presstime.home.database_oid IS 'The oid of this database.';
COMMENT ON COLUMN presstime.home.table_oid IS 'The oid of this table.';
COMMENT ON COLUMN presstime.home.written_by IS 'The xmin of this row.';

-- This may be a copy already, of which only the origins tell.
INSERT INTO presstime.home (database_oid, table_oid)
SELECT oid, 'presstime.home'::regclass FROM pg_database
WHERE datname = current_database()
  AND (SELECT bool_or('/' || database LIKE concat('%/', oid, '/', 'presstime.origin'::regclass::oid)) FROM presstime.origin) IS NOT FALSE;
UPDATE presstime.home SET written_by = xmin;

ALTER TABLE presstime.article
  ADD shown boolean, ADD appears_at timestamptz, ADD up_at_publish boolean NOT NULL DEFAULT false, ADD edited text[] NOT NULL DEFAULT '{}';
CREATE INDEX article_to_appear ON presstime.article (appears_at) WHERE appears_at IS NOT NULL;
COMMENT ON COLUMN presstime.article.version IS 'Goes up with each re-publish, and each change that readers see.';
COMMENT ON COLUMN presstime.article.shown IS 'Whether it was last announced as up. NULL if that is not known.';
COMMENT ON COLUMN presstime.article.appears_at IS 'Its date, if only that hides it. It is announced then.';
COMMENT ON COLUMN presstime.article.up_at_publish IS 'Its editors have put it up while its news was not published.';
COMMENT ON COLUMN presstime.article.edited IS 'The parts that were written directly since it was last published.';

-- Only enable emitted article.down. If it is 1 again and nothing has been announced since, that up is still waiting.
-- +goose StatementBegin
DO $$
BEGIN
  IF to_regclass('wm_news') IS NOT NULL AND EXISTS (SELECT FROM presstime.article) THEN
    UPDATE presstime.article v SET up_at_publish = true
    FROM wm_news n JOIN ap_article_config c USING (article_id)
    WHERE n.article_id = v.article_id AND coalesce(n.enable, 1) <> 0 AND n.status <> 9 AND c.is_down = 1 AND coalesce(c.is_delete, 0) = 0
      AND (SELECT e.type FROM presstime.event e WHERE e.article_id = v.article_id AND e.type <> 'article.resync' ORDER BY e.id DESC LIMIT 1) = 'article.down';
  END IF;
END
$$;
-- +goose StatementEnd

CREATE UNLOGGED TABLE presstime.change (
  xid         xid8 NOT NULL DEFAULT pg_current_xact_id(),
  seq         bigint GENERATED ALWAYS AS IDENTITY,
  what        text NOT NULL,
  article_ids bigint[] NOT NULL,
  was_shown   boolean,
  edited      text[] NOT NULL,
  dates       timestamptz[] NOT NULL,
  news_ids    bigint[] NOT NULL,
  PRIMARY KEY (xid, seq)
);
COMMENT ON TABLE presstime.change IS 'Changes of articles that their transaction has yet to announce. No row outlasts its commit.';
COMMENT ON COLUMN presstime.change.xid IS 'The transaction.';
COMMENT ON COLUMN presstime.change.seq IS 'The order of its changes.';
COMMENT ON COLUMN presstime.change.what IS 'By editors: down, up, up later, publish, or publish hidden (by its date). By a direct write: hide, show or edit. Otherwise date (it has come) or resync.';
COMMENT ON COLUMN presstime.change.article_ids IS 'The articles.';
COMMENT ON COLUMN presstime.change.was_shown IS 'Whether nothing but a date hid them before, for those whose row in the table article does not say.';
COMMENT ON COLUMN presstime.change.edited IS 'The parts that were written: title, text, labels, covers, author, channel or date.';
COMMENT ON COLUMN presstime.change.dates IS 'The date that each had, if this has changed or deleted it.';
COMMENT ON COLUMN presstime.change.news_ids IS 'The news of each, if it is known.';

CREATE TYPE presstime.article_before AS (
  article_id bigint,
  shown      boolean,
  lifted     boolean, -- its editors have put it up
  down       boolean, -- these three hide it after the publish
  deleted    boolean,
  postdated  boolean
);
COMMENT ON TYPE presstime.article_before IS 'An article that is about to be published again.';

ALTER TABLE presstime.event ADD direct boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN presstime.event.direct IS 'It came of a write to the article itself, and not of its editors.';
ALTER TABLE presstime.kind ADD follows_editors boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN presstime.kind.follows_editors IS 'It is a sink of the format leadnews, which gets no direct event.';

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

ALTER TABLE presstime.failure ADD long_key text;
COMMENT ON COLUMN presstime.failure.long_key IS 'The whole key, if it is over 1,000 bytes. The column key then has its start and its hash.';
UPDATE presstime.failure SET long_key = key, key = left(key, 100) || '...' || encode(sha256(convert_to(key, 'UTF8')), 'hex') WHERE octet_length(key) > 1000;
UPDATE presstime.notified SET key = left(key, 100) || '...' || encode(sha256(convert_to(key, 'UTF8')), 'hex') WHERE octet_length(key) > 1000;

DROP TYPE presstime.claim;
ALTER TABLE presstime.kind DROP next_poll_at, DROP rests_until;
ALTER TABLE presstime.deadline ADD next_work_at timestamptz, ADD next_poll_at timestamptz, ADD pace_reason text;
COMMENT ON COLUMN presstime.deadline.next_work_at IS 'When that poller meant to do its next row. After that a standby does.';
COMMENT ON COLUMN presstime.deadline.next_poll_at IS 'When it meant to look again. After that a standby does, unless the leader''s heartbeat says that it has.';
COMMENT ON COLUMN presstime.deadline.pace_reason IS 'How the rule''s pace was holding its due rows back.';

ALTER TABLE presstime.tally ADD started_at timestamptz, ADD poller text, ADD rows bigint, ADD keys text[] COLLATE "C", ADD due_ats timestamptz[];
CREATE INDEX tally_with_jobs ON presstime.tally (kind, done_at) WHERE keys IS NOT NULL;
COMMENT ON TABLE presstime.tally IS 'One row for each batch, so that counting an hour''s work is cheap. A large batch of a rule has its jobs here, and not in the table done.';
COMMENT ON COLUMN presstime.tally.started_at IS 'When the last of its jobs began.';
COMMENT ON COLUMN presstime.tally.poller IS 'The --id of the poller that did it.';
COMMENT ON COLUMN presstime.tally.rows IS 'The rows that each of its jobs changed.';
COMMENT ON COLUMN presstime.tally.keys IS 'The key of each of its jobs. Read the view history.';
COMMENT ON COLUMN presstime.tally.due_ats IS 'When the lateness of each counts from.';

ALTER TABLE presstime.preview_link ADD maker text;
COMMENT ON COLUMN presstime.preview_link.maker IS 'The link''s secret, signed by the token or the group that made it. NULL for a link of schema version 18, until an api starts.';

ALTER TABLE presstime.delivery ADD failing_since timestamptz;
COMMENT ON COLUMN presstime.delivery.failing_since IS 'When it first failed. If the sink has delivered others since, its failures are its own.';
ALTER TABLE presstime.done ADD reason text;
COMMENT ON COLUMN presstime.done.reason IS 'Why it was skipped, if there is more to say than that it came too late.';

ALTER TABLE presstime.event ADD follows jsonb, ADD expires_at timestamptz;
CREATE INDEX event_by_state_left ON presstime.event (hashtext(follows ->> 'left')) WHERE follows ? 'left';
CREATE INDEX event_by_schedule ON presstime.event (type, id) WHERE type LIKE 'schedule.%';
COMMENT ON COLUMN presstime.event.follows IS 'For a reminder that is checked against its row before it is sent: what the rule itself did to that row.';
COMMENT ON COLUMN presstime.event.expires_at IS 'For a reminder, the time that it announces. It is not sent after that.';

ALTER TABLE presstime.kind ADD failing_since timestamptz, ADD failure_told_at timestamptz;
COMMENT ON COLUMN presstime.kind.failing_since IS 'Since when it has had a last_error.';
COMMENT ON COLUMN presstime.kind.failure_told_at IS 'When it had a kind.failing, if it has had no kind.recovered since.';

CREATE TABLE presstime.sent (
  kind       text COLLATE "C" NOT NULL REFERENCES presstime.kind ON DELETE CASCADE ON UPDATE CASCADE,
  slice      timestamptz NOT NULL,
  attempts   integer NOT NULL,
  retries    integer NOT NULL,
  last_at    timestamptz NOT NULL,
  full_until timestamptz,
  PRIMARY KEY (kind, slice)
);
COMMENT ON TABLE presstime.sent IS 'The recent attempts of each sink that has a rate.';
COMMENT ON COLUMN presstime.sent.kind IS 'deliver:SINK.';
COMMENT ON COLUMN presstime.sent.slice IS 'The start of a sixtieth of the rate''s period.';
COMMENT ON COLUMN presstime.sent.attempts IS 'How many began in it.';
COMMENT ON COLUMN presstime.sent.retries IS 'How many of those were retries.';
COMMENT ON COLUMN presstime.sent.last_at IS 'When the last of them did. They all count until a period after that.';
COMMENT ON COLUMN presstime.sent.full_until IS 'If the next one had to wait, until when.';

CREATE TABLE presstime.sequence (
  kind       text COLLATE "C" NOT NULL,
  key        text COLLATE "C" NOT NULL,
  long_key   text,
  key_form   text NOT NULL,
  due_at     timestamptz NOT NULL,
  step       text NOT NULL,
  step_after float8 NOT NULL,
  done_at    timestamptz,
  delay      interval,
  call       bigint,
  notice     bigint,
  next_at    timestamptz,
  dormant    boolean NOT NULL DEFAULT false,
  PRIMARY KEY (kind, key)
);
CREATE INDEX sequence_by_time ON presstime.sequence (kind, next_at) WHERE next_at IS NOT NULL;
COMMENT ON TABLE presstime.sequence IS 'How far each row has got in a rule that has steps, or a call. A record stays until its row is gone or has another due time.';
COMMENT ON COLUMN presstime.sequence.kind IS 'deadline:NAME.';
COMMENT ON COLUMN presstime.sequence.key IS 'The key of the row, as in jobs.';
COMMENT ON COLUMN presstime.sequence.long_key IS 'The whole key, if it is over 1,000 bytes.';
COMMENT ON COLUMN presstime.sequence.key_form IS 'A hash of how the rule wrote keys. After a change, the key leads to no row.';
COMMENT ON COLUMN presstime.sequence.due_at IS 'The row''s due time, before any after.';
COMMENT ON COLUMN presstime.sequence.step IS 'The last step that was done or skipped. Empty if the rule has only one, with no name.';
COMMENT ON COLUMN presstime.sequence.step_after IS 'About its after, in seconds. If it is renamed or removed, the row goes on with the steps that come later than that.';
COMMENT ON COLUMN presstime.sequence.done_at IS 'When a step was last done, its call answered, or its reminder seen undelivered.';
COMMENT ON COLUMN presstime.sequence.delay IS 'How late that was, by which later steps are put off. NULL until it has been worked out.';
COMMENT ON COLUMN presstime.sequence.call IS 'The event of a call that has not been answered.';
COMMENT ON COLUMN presstime.sequence.notice IS 'The event of a reminder whose deliveries the next step waits for.';
COMMENT ON COLUMN presstime.sequence.next_at IS 'When the next step was last found to be due, if there is one to do.';
COMMENT ON COLUMN presstime.sequence.dormant IS 'The row was out of the rule''s where, with steps left or a call unanswered.';
ALTER TABLE presstime.deadline ADD basis jsonb;
COMMENT ON COLUMN presstime.deadline.basis IS 'The key, zone and steps under which the rule''s records and events were written.';
ALTER TABLE presstime.deadline ADD outline jsonb;
COMMENT ON COLUMN presstime.deadline.outline IS 'The rule''s settings without then, on_reply, data and the values of variables, by which the api reads its table.';
ALTER TABLE presstime.deadline ADD timing text;
COMMENT ON COLUMN presstime.deadline.timing IS 'A hash of the rule''s calendar, as it was when nothing was last left due.';
ALTER TABLE presstime.kind ADD only_calls boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN presstime.kind.only_calls IS 'A rule calls this sink or once did, so it takes no events but those that it lists.';

ALTER TABLE presstime.delivery ADD is_call boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN presstime.delivery.is_call IS 'A rule has called the sink, and acts on its reply.';
ALTER TABLE presstime.done ADD step text;
COMMENT ON COLUMN presstime.done.step IS 'For a rule that has steps, which one.';
ALTER TABLE presstime.tally ADD step text;
COMMENT ON COLUMN presstime.tally.step IS 'For a rule that has steps, which one its jobs are.';

ALTER TABLE presstime.article ADD published_hidden_at timestamptz;
COMMENT ON COLUMN presstime.article.published_hidden_at IS 'When it was first published, if it was hidden then. So it has no copy but those in presstime.copy.';

CREATE TABLE presstime.draft (
  news_id      bigint NOT NULL,
  number       integer NOT NULL,
  replaced_at  timestamptz NOT NULL DEFAULT now(),
  replaced_by  text NOT NULL,
  writers      text[] NOT NULL,
  publish_time timestamptz,
  title        text,
  user_id      bigint,
  author_name  text,
  channel_id   bigint,
  channel_name text,
  layout       integer,
  images       text,
  labels       text,
  content      text,
  PRIMARY KEY (news_id, number)
);
CREATE INDEX draft_by_time ON presstime.draft (replaced_at);
COMMENT ON TABLE presstime.draft IS 'Unpublished text that an edit, a restore or a discard replaced through the api. Each news keeps its latest 50.';
COMMENT ON COLUMN presstime.draft.news_id IS 'The wm_news.';
COMMENT ON COLUMN presstime.draft.number IS 'Counts up for each news.';
COMMENT ON COLUMN presstime.draft.replaced_at IS 'When it was replaced.';
COMMENT ON COLUMN presstime.draft.replaced_by IS 'Who replaced it.';
COMMENT ON COLUMN presstime.draft.writers IS 'Who had written it, as in presstime.writer.';
COMMENT ON COLUMN presstime.draft.publish_time IS 'As it was in wm_news.';
COMMENT ON COLUMN presstime.draft.title IS 'As it was in wm_news.';
COMMENT ON COLUMN presstime.draft.user_id IS 'As it was in wm_news.';
COMMENT ON COLUMN presstime.draft.author_name IS 'The byline of that user.';
COMMENT ON COLUMN presstime.draft.channel_id IS 'As it was in wm_news.';
COMMENT ON COLUMN presstime.draft.channel_name IS 'The name of that channel.';
COMMENT ON COLUMN presstime.draft.layout IS 'As it was in wm_news.type.';
COMMENT ON COLUMN presstime.draft.images IS 'As it was in wm_news.';
COMMENT ON COLUMN presstime.draft.labels IS 'As it was in wm_news.';
COMMENT ON COLUMN presstime.draft.content IS 'As it was in wm_news.';

CREATE TABLE presstime.writer (
  news_id bigint NOT NULL,
  actor   text NOT NULL,
  PRIMARY KEY (news_id, actor)
);
COMMENT ON TABLE presstime.writer IS 'Who wrote or changed the latest text of a news through the api, and so may not approve it under --four-eyes. A correction starts afresh.';
COMMENT ON COLUMN presstime.writer.news_id IS 'The wm_news.';
COMMENT ON COLUMN presstime.writer.actor IS 'As in presstime.audit.';
INSERT INTO presstime.writer
SELECT DISTINCT news_id, actor FROM presstime.audit
WHERE news_id IS NOT NULL AND (action IN ('create', 'restore') OR action = 'edit' AND detail ~ '^(userId|channelId|title|content|labels|images)');

COMMENT ON COLUMN presstime.audit.actor IS 'The name of the person or the token.';
COMMENT ON COLUMN presstime.idempotency.actor IS 'The name of the person or the token. Each has keys of its own.';
COMMENT ON COLUMN presstime.preview_link.created_by IS 'The name of the person or the token.';

CREATE TABLE presstime.form (
  digest  text COLLATE "C" PRIMARY KEY,
  sent_at timestamptz NOT NULL DEFAULT now(),
  answer  text
);
COMMENT ON TABLE presstime.form IS 'Forms that the console got lately, so that one which is sent twice is acted on once. Each new one deletes those that are over ten minutes old.';
COMMENT ON COLUMN presstime.form.digest IS 'SHA-256 of its sender, its address and its fields.';
COMMENT ON COLUMN presstime.form.sent_at IS 'When it first came.';
COMMENT ON COLUMN presstime.form.answer IS 'The page that it led to. NULL while it is being acted on.';

CREATE TABLE presstime.listing (
  id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  kind          text COLLATE "C" NOT NULL UNIQUE REFERENCES presstime.kind ON DELETE CASCADE ON UPDATE CASCADE,
  digest        text,
  enabled       boolean NOT NULL DEFAULT false,
  entries       bigint NOT NULL DEFAULT 0,
  fill_from     bigint,
  event_id      bigint,
  lease         text,
  leased_event  bigint,
  doubted_since timestamptz,
  look_at       timestamptz
);
COMMENT ON TABLE presstime.listing IS 'Each pages sink that has lists, or once had. Whoever changes its rows of list or list_entry locks this row first.';
COMMENT ON COLUMN presstime.listing.id IS 'The row id, which a rename of the sink keeps.';
COMMENT ON COLUMN presstime.listing.kind IS 'deliver:SINK.';
COMMENT ON COLUMN presstime.listing.digest IS 'The definition that the lists are written by.';
COMMENT ON COLUMN presstime.listing.enabled IS 'That definition has lists. If not, they are removed.';
COMMENT ON COLUMN presstime.listing.entries IS 'How many rows it has in list_entry.';
COMMENT ON COLUMN presstime.listing.fill_from IS 'While the pages from before the lists are being entered, the next article to look at.';
COMMENT ON COLUMN presstime.listing.event_id IS 'The latest delivery that was queued for the lists alone.';
COMMENT ON COLUMN presstime.listing.lease IS 'The batch that is writing lists. No other may, while it has its lease on leased_event.';
COMMENT ON COLUMN presstime.listing.leased_event IS 'One of the deliveries of that batch.';
COMMENT ON COLUMN presstime.listing.doubted_since IS 'When a write of a list was last given up on.';
COMMENT ON COLUMN presstime.listing.look_at IS 'When the doubted lists are next compared with what they should show.';

CREATE TABLE presstime.list (
  listing_id bigint NOT NULL REFERENCES presstime.listing ON DELETE CASCADE,
  type       text COLLATE "C" NOT NULL,
  number     bigint NOT NULL,
  changes    bigint NOT NULL DEFAULT 1,
  written    bigint NOT NULL DEFAULT 0,
  present    boolean NOT NULL DEFAULT false,
  doubted    boolean NOT NULL DEFAULT false,
  refusal    text,
  PRIMARY KEY (listing_id, type, number)
);
COMMENT ON TABLE presstime.list IS 'Each file of a pages sink that leads to articles.';
COMMENT ON COLUMN presstime.list.listing_id IS 'The sink.';
COMMENT ON COLUMN presstime.list.type IS 'front page, channel page, feed, sitemap, channel sitemap or sitemap part.';
COMMENT ON COLUMN presstime.list.number IS 'The id of the channel, the number of the part, or 0.';
COMMENT ON COLUMN presstime.list.changes IS 'Counts the times that it may have gone out of date.';
COMMENT ON COLUMN presstime.list.written IS 'The changes that the file has. It is due while there are more.';
COMMENT ON COLUMN presstime.list.present IS 'The file is there, so other lists may link to it.';
COMMENT ON COLUMN presstime.list.doubted IS 'A write of it may yet land: it failed, or its poller was taken over.';
COMMENT ON COLUMN presstime.list.refusal IS 'Why the file is not as the settings ask, which no retry would change.';

CREATE TABLE presstime.list_entry (
  listing_id  bigint NOT NULL REFERENCES presstime.listing ON DELETE CASCADE,
  article_id  bigint NOT NULL,
  dated       timestamptz NOT NULL,
  channel_id  bigint,
  part        integer NOT NULL,
  shown       boolean NOT NULL,
  channels    bigint[] NOT NULL,
  page        text NOT NULL,
  description text NOT NULL,
  PRIMARY KEY (listing_id, article_id)
);
CREATE INDEX list_entry_by_date ON presstime.list_entry (listing_id, dated, article_id) WHERE shown;
CREATE INDEX list_entry_by_channel ON presstime.list_entry (listing_id, channel_id, dated, article_id) WHERE shown;
CREATE INDEX list_entry_by_part ON presstime.list_entry (listing_id, part, article_id) WHERE shown;
COMMENT ON TABLE presstime.list_entry IS 'Each article that a sink with lists has had a page for. Its lists leave out those that have been hidden or postdated since.';
COMMENT ON COLUMN presstime.list_entry.listing_id IS 'The sink.';
COMMENT ON COLUMN presstime.list_entry.article_id IS 'The ap_article.';
COMMENT ON COLUMN presstime.list_entry.dated IS 'Its date.';
COMMENT ON COLUMN presstime.list_entry.channel_id IS 'Its channel, if it has one with a name.';
COMMENT ON COLUMN presstime.list_entry.part IS 'Its part of the sitemap. Parts are filled in turn, whatever the ids, and no article leaves its own.';
COMMENT ON COLUMN presstime.list_entry.shown IS 'It has its page now.';
COMMENT ON COLUMN presstime.list_entry.channels IS 'Every channel that it has been in, as the page of any may still show it.';
COMMENT ON COLUMN presstime.list_entry.page IS 'The path of its page.';
COMMENT ON COLUMN presstime.list_entry.description IS 'The beginning of its text, so that no list has to read a body.';

-- The tables go to the owner of the installation, whoever upgrades it.
-- +goose StatementBegin
DO $$
DECLARE
  owner regrole := (SELECT relowner FROM pg_class WHERE oid = 'presstime.schema_version'::regclass);
  name  text;
BEGIN
  IF pg_has_role(owner, 'USAGE') AND has_schema_privilege(owner, 'presstime', 'CREATE') THEN
    FOREACH name IN ARRAY '{replaced, leader, home, change, folder, sent, sequence, draft, writer, form, listing, list, list_entry}'::text[] LOOP
      EXECUTE format('ALTER TABLE presstime.%I OWNER TO %s', name, owner);
    END LOOP;
    EXECUTE format('ALTER TYPE presstime.article_before OWNER TO %s; ALTER SEQUENCE presstime.jumped_for OWNER TO %1$s', owner);
  END IF;
END
$$;
-- +goose StatementEnd

ALTER TABLE presstime.schedule ADD calendar jsonb;
COMMENT ON COLUMN presstime.schedule.calendar IS 'For a schedule with during, that calendar as a poller last read it. next_slot passes over the slots at which it is closed.';

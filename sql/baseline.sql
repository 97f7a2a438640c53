-- Presstime's own tables at version 11, the oldest that a release stored. A new installation starts here,
-- and then takes the same migrations as one that is upgraded. So it is never edited: a change is a new migration.

CREATE SEQUENCE presstime.fallback_id START WITH 1000000000;
COMMENT ON SEQUENCE presstime.fallback_id IS 'Ids for adopted tables that have no sequence of their own.';

CREATE TABLE presstime.heartbeat (
  id         text PRIMARY KEY,
  role       text NOT NULL,
  version    text NOT NULL,
  started_at timestamptz NOT NULL DEFAULT now(),
  last_seen  timestamptz NOT NULL
);
COMMENT ON TABLE presstime.heartbeat IS 'One row for each replica, written each second. Read the view pollers.';
COMMENT ON COLUMN presstime.heartbeat.id IS 'The replica''s --id.';
COMMENT ON COLUMN presstime.heartbeat.role IS 'leader, standby or acting.';
COMMENT ON COLUMN presstime.heartbeat.version IS 'The version of its binary.';
COMMENT ON COLUMN presstime.heartbeat.started_at IS 'When it joined.';
COMMENT ON COLUMN presstime.heartbeat.last_seen IS 'Its latest heartbeat, by the database''s clock.';

CREATE TABLE presstime.kind (
  kind       text COLLATE "C" PRIMARY KEY,
  paused     boolean NOT NULL DEFAULT false,
  events     text[] NOT NULL DEFAULT '{}',
  drained_at timestamptz,
  last_error text
);
COMMENT ON TABLE presstime.kind IS 'Every kind of job that a poller has registered. Read the view dashboard.';
COMMENT ON COLUMN presstime.kind.kind IS 'publish, takedown, deadline:NAME, schedule:NAME or deliver:SINK.';
COMMENT ON COLUMN presstime.kind.paused IS 'Set by pause(), cleared by resume().';
COMMENT ON COLUMN presstime.kind.events IS 'For a sink, LIKE patterns of the event types that it takes.';
COMMENT ON COLUMN presstime.kind.drained_at IS 'Nothing was left due at this time, so lateness never counts from before it.';
COMMENT ON COLUMN presstime.kind.last_error IS 'Why the latest pass failed. NULL once one succeeds.';

CREATE TABLE presstime.event (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  type       text NOT NULL,
  at         timestamptz NOT NULL DEFAULT now(),
  article_id bigint,
  data       jsonb NOT NULL
);
COMMENT ON TABLE presstime.event IS 'What happened, written by the transaction that caused it. Only types that a registered sink takes are kept.';
COMMENT ON COLUMN presstime.event.id IS 'The id that every delivery of the event carries.';
COMMENT ON COLUMN presstime.event.type IS 'article.published, article.up, article.down, deadline.NAME, schedule.NAME or job.failed.';
COMMENT ON COLUMN presstime.event.at IS 'When it happened.';
COMMENT ON COLUMN presstime.event.article_id IS 'For article events, the ap_article.';
COMMENT ON COLUMN presstime.event.data IS 'The "data" of the event''s body.';

CREATE TABLE presstime.failure (
  kind            text COLLATE "C" NOT NULL,
  key             text COLLATE "C" NOT NULL,
  row_version     xid NOT NULL,
  due_at          timestamptz,
  attempts        integer NOT NULL,
  next_attempt_at timestamptz,
  released        boolean NOT NULL DEFAULT false,
  last_error      text NOT NULL,
  failed_at       timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (kind, key)
);
CREATE INDEX failure_by_next_attempt ON presstime.failure (kind, next_attempt_at) WHERE next_attempt_at IS NOT NULL;
CREATE INDEX failure_by_time ON presstime.failure (failed_at);
COMMENT ON TABLE presstime.failure IS 'Rows in trouble. Read the view jobs.';
COMMENT ON COLUMN presstime.failure.kind IS 'The kind of job.';
COMMENT ON COLUMN presstime.failure.key IS 'The key of the row, as text.';
COMMENT ON COLUMN presstime.failure.row_version IS 'The row''s xmin when it failed. Any edit changes that, which voids this record.';
COMMENT ON COLUMN presstime.failure.due_at IS 'When the work fell due, if that is known.';
COMMENT ON COLUMN presstime.failure.attempts IS 'Attempts that failed. Waiting for a lock is not one.';
COMMENT ON COLUMN presstime.failure.next_attempt_at IS 'When it is tried again. NULL while it is parked.';
COMMENT ON COLUMN presstime.failure.released IS 'An operator has retried it, which lifts the age limit.';
COMMENT ON COLUMN presstime.failure.last_error IS 'The cause.';
COMMENT ON COLUMN presstime.failure.failed_at IS 'The time of the latest failure.';

CREATE TABLE presstime.done (
  kind    text COLLATE "C" NOT NULL,
  key     text COLLATE "C" NOT NULL,
  due_at  timestamptz NOT NULL,
  done_at timestamptz NOT NULL,
  poller  text NOT NULL,
  outcome text NOT NULL DEFAULT 'done'
);
CREATE INDEX done_by_time ON presstime.done (kind, done_at);
CREATE INDEX done_by_key ON presstime.done (key);
COMMENT ON TABLE presstime.done IS 'Work done, written by the transaction that did it. Read the view history.';
COMMENT ON COLUMN presstime.done.kind IS 'The kind of job.';
COMMENT ON COLUMN presstime.done.key IS 'The key of the row, as text.';
COMMENT ON COLUMN presstime.done.due_at IS 'When its lateness counts from.';
COMMENT ON COLUMN presstime.done.done_at IS 'When it was written, just before the commit.';
COMMENT ON COLUMN presstime.done.poller IS 'The --id of the poller that did it.';
COMMENT ON COLUMN presstime.done.outcome IS 'done, or skipped for a slot that was not run.';

CREATE TABLE presstime.tally (
  kind         text COLLATE "C" NOT NULL,
  done_at      timestamptz NOT NULL,
  done         bigint NOT NULL,
  max_lateness interval NOT NULL
);
CREATE INDEX tally_by_time ON presstime.tally (kind, done_at) INCLUDE (done, max_lateness);
COMMENT ON TABLE presstime.tally IS 'One row for each batch in the table done, so that counting an hour''s work is cheap.';
COMMENT ON COLUMN presstime.tally.kind IS 'The kind of job.';
COMMENT ON COLUMN presstime.tally.done_at IS 'When the batch was written.';
COMMENT ON COLUMN presstime.tally.done IS 'How many jobs it did.';
COMMENT ON COLUMN presstime.tally.max_lateness IS 'The lateness of the latest of them.';

CREATE TABLE presstime.article (
  article_id         bigint PRIMARY KEY,
  version            bigint NOT NULL,
  first_publish_time timestamptz
);
COMMENT ON TABLE presstime.article IS 'Articles that have changed since their first publish. Any other is at version 1, with the publish_time that it has in ap_article.';
COMMENT ON COLUMN presstime.article.article_id IS 'The ap_article.';
COMMENT ON COLUMN presstime.article.version IS 'Goes up by one with each re-publish, up and down.';
COMMENT ON COLUMN presstime.article.first_publish_time IS 'Its publish_time at the first publish, which fixes the path of its page.';
CREATE INDEX event_by_article ON presstime.event (article_id) WHERE article_id IS NOT NULL;
CREATE INDEX event_by_time ON presstime.event (at);

-- No foreign keys: they would cost every publish a lookup for each row.
CREATE TABLE presstime.delivery (
  event_id        bigint NOT NULL,
  kind            text COLLATE "C" NOT NULL,
  due_at          timestamptz NOT NULL,
  next_attempt_at timestamptz,
  attempts        integer NOT NULL DEFAULT 0,
  last_error      text,
  lease           text,
  leased_until    timestamptz,
  PRIMARY KEY (event_id, kind)
);
CREATE INDEX delivery_queue ON presstime.delivery (kind, next_attempt_at, event_id) WHERE last_error IS NULL;
CREATE INDEX delivery_retries ON presstime.delivery (kind, next_attempt_at, event_id) WHERE last_error IS NOT NULL AND next_attempt_at IS NOT NULL;
COMMENT ON TABLE presstime.delivery IS 'Deliveries not yet made. Every row is pending, a parked one too: neither it nor its event may be pruned. A finished one moves to the table done, with the event id as its key.';
COMMENT ON COLUMN presstime.delivery.event_id IS 'The event, and the key in jobs and history.';
COMMENT ON COLUMN presstime.delivery.kind IS 'deliver:SINK.';
COMMENT ON COLUMN presstime.delivery.due_at IS 'The time of the event.';
COMMENT ON COLUMN presstime.delivery.next_attempt_at IS 'Its place in the queue, in which those that have not failed come first. NULL while it is parked.';
COMMENT ON COLUMN presstime.delivery.attempts IS 'Attempts that failed. No number of them parks it: only a refusal does.';
COMMENT ON COLUMN presstime.delivery.last_error IS 'Why the latest attempt failed.';
COMMENT ON COLUMN presstime.delivery.lease IS 'Names the batch that has it in flight.';
COMMENT ON COLUMN presstime.delivery.leased_until IS 'When another poller may take it over.';

CREATE TABLE presstime.doubt (
  kind       text COLLATE "C" NOT NULL,
  article_id bigint NOT NULL,
  since      timestamptz NOT NULL DEFAULT now(),
  look_at    timestamptz NOT NULL DEFAULT now() + interval '15 seconds',
  PRIMARY KEY (kind, article_id)
);
CREATE INDEX doubt_queue ON presstime.doubt (kind, look_at);
COMMENT ON TABLE presstime.doubt IS 'Articles of which a write to pages or search may yet land: it failed, or its poller was taken over.';
COMMENT ON COLUMN presstime.doubt.kind IS 'deliver:SINK.';
COMMENT ON COLUMN presstime.doubt.article_id IS 'The ap_article.';
COMMENT ON COLUMN presstime.doubt.since IS 'When the latest such write was given up on.';
COMMENT ON COLUMN presstime.doubt.look_at IS 'When the article is next written again, if it has ever changed.';

CREATE TABLE presstime.takedown (
  news_id bigint PRIMARY KEY,
  due_at  timestamptz NOT NULL,
  set_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX takedown_queue ON presstime.takedown (due_at, news_id);
COMMENT ON TABLE presstime.takedown IS 'Takedowns not yet done. Use schedule_takedown() and cancel_takedown(), and read the view jobs.';
COMMENT ON COLUMN presstime.takedown.news_id IS 'The wm_news whose enable is to become 0.';
COMMENT ON COLUMN presstime.takedown.due_at IS 'When.';
COMMENT ON COLUMN presstime.takedown.set_at IS 'When that time was chosen. Lateness never counts from before it.';

CREATE TABLE presstime.deadline (
  kind          text COLLATE "C" PRIMARY KEY REFERENCES presstime.kind ON DELETE CASCADE,
  digest        text NOT NULL,
  scheduled     bigint NOT NULL DEFAULT 0,
  due           bigint NOT NULL DEFAULT 0,
  oldest_due_at timestamptz,
  next_due_at   timestamptz
);
COMMENT ON TABLE presstime.deadline IS 'What a poller last saw of each rule''s table, so that no view runs a rule''s SQL. Read the view dashboard.';
COMMENT ON COLUMN presstime.deadline.kind IS 'deadline:NAME.';
COMMENT ON COLUMN presstime.deadline.digest IS 'A hash of the rule. When it changes, rows in trouble start afresh.';
COMMENT ON COLUMN presstime.deadline.scheduled IS 'Matching rows whose time had not come.';
COMMENT ON COLUMN presstime.deadline.due IS 'Matching rows that were waiting for a poller.';
COMMENT ON COLUMN presstime.deadline.oldest_due_at IS 'When the oldest of those fell due.';
COMMENT ON COLUMN presstime.deadline.next_due_at IS 'When the next row falls due.';
CREATE INDEX failure_to_retry ON presstime.failure (kind, next_attempt_at) WHERE next_attempt_at IS NOT NULL;

CREATE TYPE presstime.claim AS (key text, row_version xid, due_at timestamptz, late_from timestamptz, problem text, place text);
COMMENT ON TYPE presstime.claim IS 'A row that a deadline rule has locked.';

CREATE TABLE presstime.schedule (
  kind          text COLLATE "C" PRIMARY KEY REFERENCES presstime.kind ON DELETE CASCADE,
  name          text NOT NULL GENERATED ALWAYS AS (substr(kind, length('schedule:') + 1)) STORED,
  spec          text NOT NULL,
  timezone      text NOT NULL,
  previous_slot timestamptz NOT NULL,
  next_slot     timestamptz NOT NULL,
  begun         boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE presstime.schedule IS 'Every schedule that a poller has registered. Its SQL is in the configuration file only.';
COMMENT ON COLUMN presstime.schedule.kind IS 'schedule:NAME.';
COMMENT ON COLUMN presstime.schedule.name IS 'Its name in the configuration file.';
COMMENT ON COLUMN presstime.schedule.spec IS 'The cron spec that was registered last.';
COMMENT ON COLUMN presstime.schedule.timezone IS 'The zone in which the spec is read.';
COMMENT ON COLUMN presstime.schedule.previous_slot IS 'Where the window of the next slot starts.';
COMMENT ON COLUMN presstime.schedule.next_slot IS 'The first slot that has not been run, skipped or set aside.';
COMMENT ON COLUMN presstime.schedule.begun IS 'A slot has passed, so previous_slot outlasts a change of the spec.';

CREATE TABLE presstime.schedule_run (
  kind          text COLLATE "C" NOT NULL REFERENCES presstime.schedule ON DELETE CASCADE,
  key           text COLLATE "C" NOT NULL,
  slot          timestamptz NOT NULL,
  previous_slot timestamptz NOT NULL,
  triggered     boolean NOT NULL,
  PRIMARY KEY (kind, key)
);
CREATE INDEX schedule_run_triggered ON presstime.schedule_run (kind) WHERE triggered;
COMMENT ON TABLE presstime.schedule_run IS 'Runs outside the calendar: slots that failed, and triggers. Read the view jobs.';
COMMENT ON COLUMN presstime.schedule_run.kind IS 'schedule:NAME.';
COMMENT ON COLUMN presstime.schedule_run.key IS 'The slot in UTC, or trigger: and the time of the trigger.';
COMMENT ON COLUMN presstime.schedule_run.slot IS 'Where its window ends.';
COMMENT ON COLUMN presstime.schedule_run.previous_slot IS 'Where its window starts.';
COMMENT ON COLUMN presstime.schedule_run.triggered IS 'An operator asked for it.';

CREATE TABLE presstime.audit (
  id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at      timestamptz NOT NULL DEFAULT clock_timestamp(),
  actor   text NOT NULL,
  action  text NOT NULL,
  news_id bigint,
  kind    text,
  detail  text NOT NULL DEFAULT ''
);
CREATE INDEX audit_by_time ON presstime.audit (at);
CREATE INDEX audit_by_news ON presstime.audit (news_id, at) WHERE news_id IS NOT NULL;
CREATE INDEX audit_of_operators ON presstime.audit (at) WHERE kind IS NOT NULL;
COMMENT ON TABLE presstime.audit IS 'Who did what through the API or the console. Any row may be pruned by its age (at): it only leaves an article''s timeline.';
COMMENT ON COLUMN presstime.audit.id IS 'The row id.';
COMMENT ON COLUMN presstime.audit.at IS 'When it was done.';
COMMENT ON COLUMN presstime.audit.actor IS 'The name of the token.';
COMMENT ON COLUMN presstime.audit.action IS 'create, edit, submit, approve, reject, reschedule, down, up, add-author, add-channel, retry, pause, resume or trigger.';
COMMENT ON COLUMN presstime.audit.news_id IS 'The wm_news row, if it was about one.';
COMMENT ON COLUMN presstime.audit.kind IS 'For an operator''s action, the kind of job.';
COMMENT ON COLUMN presstime.audit.detail IS 'The fields changed, the reason given, the new time and the like.';

CREATE TABLE presstime.idempotency (
  actor       text COLLATE "C" NOT NULL,
  key         text COLLATE "C" NOT NULL,
  fingerprint text NOT NULL,
  news_id     bigint NOT NULL,
  at          timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (actor, key)
);
CREATE INDEX idempotency_by_time ON presstime.idempotency (at);
COMMENT ON TABLE presstime.idempotency IS 'The Idempotency-Key of each draft created with one. Rows older than 24 hours (at) may be pruned; younger ones are promised to clients.';
COMMENT ON COLUMN presstime.idempotency.actor IS 'The name of the token. Each has keys of its own.';
COMMENT ON COLUMN presstime.idempotency.key IS 'The header''s value.';
COMMENT ON COLUMN presstime.idempotency.fingerprint IS 'SHA-256 of the request''s fields, which a repeat must match.';
COMMENT ON COLUMN presstime.idempotency.news_id IS 'The draft that it created.';
COMMENT ON COLUMN presstime.idempotency.at IS 'When it was first used.';

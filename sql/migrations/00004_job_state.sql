-- What every kind of job shares: its switch, its failures, its history and its events.

-- +goose Up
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
INSERT INTO presstime.kind (kind) VALUES ('publish');

CREATE FUNCTION presstime.paused(kind text) RETURNS boolean STABLE
  RETURN EXISTS (SELECT FROM presstime.kind k WHERE k.kind = paused.kind AND k.paused);
COMMENT ON FUNCTION presstime.paused IS 'Whether a kind is paused.';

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

CREATE FUNCTION presstime.wanted(event_type text) RETURNS boolean STABLE
  RETURN EXISTS (SELECT FROM presstime.kind WHERE event_type LIKE ANY (events));
COMMENT ON FUNCTION presstime.wanted IS 'Whether any registered sink takes this type of event.';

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

CREATE FUNCTION presstime.failure_state(next_attempt_at timestamptz) RETURNS text IMMUTABLE PARALLEL SAFE
  RETURN CASE WHEN next_attempt_at IS NULL THEN 'failed' ELSE 'retrying' END;
COMMENT ON FUNCTION presstime.failure_state IS 'The state that the views show for a row in trouble.';

-- A row that is already waiting is left alone, so two pollers, or a statement sent twice,
-- charge one attempt. The wait doubles with each attempt, up to five minutes.
-- +goose StatementBegin
CREATE FUNCTION presstime.fail(
  kind text, key text, row_version xid, due_at timestamptz, cause text,
  max_attempts integer, backoff interval, cost integer DEFAULT 1
) RETURNS boolean LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
  tried integer;
BEGIN
  INSERT INTO presstime.failure AS f (kind, key, row_version, due_at, attempts, next_attempt_at, last_error)
  VALUES (fail.kind, fail.key, fail.row_version, fail.due_at, cost, now() + backoff, left(cause, 1000))
  ON CONFLICT (kind, key) DO UPDATE SET
    row_version     = excluded.row_version,
    due_at          = CASE WHEN f.row_version = excluded.row_version THEN f.due_at ELSE excluded.due_at END,
    attempts        = CASE WHEN f.row_version = excluded.row_version THEN f.attempts ELSE 0 END + cost,
    next_attempt_at = now() + CASE WHEN f.row_version = excluded.row_version AND cost > 0
                        THEN least(backoff * 2 ^ least(f.attempts, 20), greatest(backoff, '5 minutes'))
                        ELSE backoff END,
    last_error      = excluded.last_error,
    failed_at       = now()
  WHERE NOT f.row_version = excluded.row_version OR f.next_attempt_at <= now()
  RETURNING attempts INTO tried;
  IF NOT FOUND THEN
    RETURN false;
  END IF;

  IF cost > 0 AND tried >= max_attempts THEN
    UPDATE presstime.failure SET next_attempt_at = NULL WHERE kind = fail.kind AND key = fail.key;
    INSERT INTO presstime.event (type, data)
    SELECT 'job.failed', jsonb_build_object('kind', fail.kind, 'key', fail.key, 'attempts', tried, 'error', left(cause, 1000))
    WHERE presstime.wanted('job.failed');
  END IF;
  RETURN true;
END
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION presstime.fail IS 'Records a failed attempt (cost 1) or a deferral (cost 0), and parks the row after max_attempts. False if it was already waiting.';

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

-- +goose StatementBegin
CREATE FUNCTION presstime.add_to_tally() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  INSERT INTO presstime.tally (kind, done_at, done, max_lateness)
  SELECT kind, done_at, count(*), done_at - min(due_at) FROM batch WHERE outcome = 'done' GROUP BY kind, done_at;
  RETURN NULL;
END
$$;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.add_to_tally FROM PUBLIC;
CREATE TRIGGER add_to_tally AFTER INSERT ON presstime.done
  REFERENCING NEW TABLE AS batch FOR EACH STATEMENT EXECUTE FUNCTION presstime.add_to_tally();

-- +goose StatementBegin
CREATE FUNCTION presstime.retry_rows(kind text, keys text[]) RETURNS bigint
BEGIN ATOMIC
  WITH freed AS (
    UPDATE presstime.failure f SET attempts = 0, next_attempt_at = now(), released = true
    WHERE f.kind = retry_rows.kind AND f.key = ANY (keys)
    RETURNING 1
  )
  SELECT count(*) FROM freed;
END;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.retry_rows FROM PUBLIC;
COMMENT ON FUNCTION presstime.retry_rows IS 'The part of retry() for rows in the table failure.';

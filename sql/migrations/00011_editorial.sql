-- What the API keeps: who did what, and which requests it has already served.

-- +goose Up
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

CREATE FUNCTION presstime.finite(t timestamptz) RETURNS timestamptz IMMUTABLE PARALLEL SAFE
  RETURN CASE WHEN t > '9999-12-30Z' THEN '9999-12-30Z' WHEN t < '0001-01-03Z' THEN '0001-01-03Z' ELSE t END;
COMMENT ON FUNCTION presstime.finite IS 'The nearest time that JSON can carry. Imported rows may hold infinity.';

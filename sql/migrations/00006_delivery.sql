-- The outbox: what each sink has still to be told, and this family's part of the views.

-- +goose Up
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
CREATE INDEX delivery_trouble ON presstime.delivery (kind, presstime.failure_state(next_attempt_at), due_at) WHERE last_error IS NOT NULL;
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

-- The lock on a sink's row makes forget() wait, so that it leaves no delivery behind.
-- +goose StatementBegin
CREATE FUNCTION presstime.fan_out() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
  IF EXISTS (SELECT FROM batch WHERE type <> 'article.resync') THEN
    WITH sink AS MATERIALIZED (SELECT kind, events FROM presstime.kind WHERE events <> '{}' FOR KEY SHARE)
    INSERT INTO presstime.delivery (event_id, kind, due_at, next_attempt_at)
    SELECT e.id, sink.kind, e.at, e.at
    FROM batch e JOIN sink ON e.type LIKE ANY (sink.events)
    WHERE e.type <> 'article.resync';
  END IF;
  RETURN NULL;
END
$$;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.fan_out FROM PUBLIC;
COMMENT ON FUNCTION presstime.fan_out IS 'Gives new events a delivery for each sink that takes them. An article.resync is for one sink, and comes with its own.';
CREATE TRIGGER fan_out AFTER INSERT ON presstime.event
  REFERENCING NEW TABLE AS batch FOR EACH STATEMENT EXECUTE FUNCTION presstime.fan_out();

CREATE VIEW presstime.delivery_jobs AS
SELECT kind, event_id::text AS key,
       CASE WHEN last_error IS NULL THEN 'due' ELSE presstime.failure_state(next_attempt_at) END AS state,
       due_at, attempts,
       CASE WHEN last_error IS NOT NULL THEN next_attempt_at END AS next_attempt_at,
       last_error
FROM presstime.delivery;
COMMENT ON VIEW presstime.delivery_jobs IS 'The part of jobs that is deliveries.';

CREATE VIEW presstime.deliveries AS
SELECT e.article_id, e.id AS event_id, e.type AS event_type, d.kind, d.state, e.at AS due_at,
       d.attempts, d.next_attempt_at, d.last_error, d.done_at
FROM presstime.event e, LATERAL (
  SELECT kind, CASE WHEN last_error IS NULL THEN 'due' ELSE presstime.failure_state(next_attempt_at) END AS state,
         attempts, CASE WHEN last_error IS NOT NULL THEN next_attempt_at END AS next_attempt_at,
         last_error, NULL::timestamptz AS done_at
  FROM presstime.delivery WHERE event_id = e.id
  UNION ALL
  SELECT kind, 'done', 0, NULL, NULL, done_at
  FROM (SELECT kind, done_at FROM presstime.done WHERE key = e.id::text OFFSET 0) same_key WHERE kind LIKE 'deliver:%'
) d;
COMMENT ON VIEW presstime.deliveries IS 'Each delivery, pending or finished, with its event. Look up by article_id or event_id.';
COMMENT ON COLUMN presstime.deliveries.article_id IS 'For article events, the ap_article.';
COMMENT ON COLUMN presstime.deliveries.event_id IS 'The event, and the key in jobs and history.';
COMMENT ON COLUMN presstime.deliveries.event_type IS 'The type of the event. article.resync is a rewrite for one sink.';
COMMENT ON COLUMN presstime.deliveries.kind IS 'deliver:SINK.';
COMMENT ON COLUMN presstime.deliveries.state IS 'due, retrying, failed (parked) or done.';
COMMENT ON COLUMN presstime.deliveries.due_at IS 'The time of the event.';
COMMENT ON COLUMN presstime.deliveries.attempts IS 'Attempts that failed, while it is pending.';
COMMENT ON COLUMN presstime.deliveries.next_attempt_at IS 'When a retrying delivery is tried again.';
COMMENT ON COLUMN presstime.deliveries.last_error IS 'Why the latest attempt failed.';
COMMENT ON COLUMN presstime.deliveries.done_at IS 'When it was finished.';

-- Counting stops at 100,000 rows; beyond that, a sample of the table is the estimate.
CREATE VIEW presstime.delivery_counts AS
WITH sampled AS MATERIALIZED (
  SELECT kind, 100 * count(*) FILTER (WHERE last_error IS NULL) AS due,
         100 * count(*) FILTER (WHERE next_attempt_at IS NOT NULL AND last_error IS NOT NULL) AS retrying,
         100 * count(*) FILTER (WHERE next_attempt_at IS NULL) AS failed
  FROM presstime.delivery TABLESAMPLE SYSTEM (1) REPEATABLE (0) GROUP BY kind
)
SELECT k.kind, 0::bigint AS scheduled, due.n AS due, retrying.n AS retrying, failed.n AS failed,
       least(due.oldest, retrying.oldest) AS oldest_due_at,
       (SELECT d.last_error FROM presstime.delivery d
        WHERE d.kind = k.kind AND d.last_error IS NOT NULL
        ORDER BY presstime.failure_state(d.next_attempt_at) DESC, d.due_at DESC LIMIT 1) AS last_error
FROM presstime.kind k,
LATERAL (
  SELECT greatest(count(*), CASE WHEN count(*) > 100000 THEN (SELECT s.due FROM sampled s WHERE s.kind = k.kind) END) AS n,
         min(next_attempt_at) AS oldest
  FROM (SELECT next_attempt_at FROM presstime.delivery d WHERE d.kind = k.kind AND d.last_error IS NULL
        ORDER BY next_attempt_at LIMIT 100001) capped
) due,
LATERAL (
  SELECT greatest(count(*), CASE WHEN count(*) > 100000 THEN (SELECT s.retrying FROM sampled s WHERE s.kind = k.kind) END) AS n,
         min(due_at) AS oldest
  FROM (SELECT due_at FROM presstime.delivery d
        WHERE d.kind = k.kind AND d.last_error IS NOT NULL AND presstime.failure_state(d.next_attempt_at) = 'retrying'
        ORDER BY due_at LIMIT 100001) capped
) retrying,
LATERAL (
  SELECT greatest(count(*), CASE WHEN count(*) > 100000 THEN (SELECT s.failed FROM sampled s WHERE s.kind = k.kind) END) AS n
  FROM (SELECT FROM presstime.delivery d
        WHERE d.kind = k.kind AND d.last_error IS NOT NULL AND presstime.failure_state(d.next_attempt_at) = 'failed'
        ORDER BY due_at LIMIT 100001) capped
) failed
WHERE k.kind LIKE 'deliver:%';
COMMENT ON VIEW presstime.delivery_counts IS 'The part of dashboard that is deliveries.';

-- +goose StatementBegin
CREATE FUNCTION presstime.retry_deliveries(kind text, keys text[]) RETURNS bigint
BEGIN ATOMIC
  WITH freed AS (
    UPDATE presstime.delivery d SET attempts = 0, next_attempt_at = d.due_at, last_error = NULL
    WHERE d.kind = retry_deliveries.kind AND d.event_id IN (SELECT unnest(keys)::bigint)
    RETURNING 1
  )
  SELECT count(*) FROM freed;
END;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.retry_deliveries FROM PUBLIC;
COMMENT ON FUNCTION presstime.retry_deliveries IS 'The part of retry() for deliveries.';

-- +goose StatementBegin
CREATE FUNCTION presstime.forget(kind text) RETURNS bigint
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  backlog bigint;
  since   bigint;
BEGIN
  PERFORM presstime.require_kind(kind);
  IF kind IN ('publish', 'takedown') THEN
    RAISE invalid_parameter_value USING MESSAGE = format('%s is built in, and cannot be forgotten; it can be paused', kind);
  END IF;
  -- The bulk goes first: new events wait from when the kind's row is deleted until the commit.
  DELETE FROM presstime.failure f WHERE f.kind = forget.kind;
  DELETE FROM presstime.doubt d WHERE d.kind = forget.kind;
  DELETE FROM presstime.delivery d WHERE d.kind = forget.kind;
  GET DIAGNOSTICS backlog = ROW_COUNT;
  DELETE FROM presstime.kind k WHERE k.kind = forget.kind;
  DELETE FROM presstime.delivery d WHERE d.kind = forget.kind AND d.last_error IS NULL;
  GET DIAGNOSTICS since = ROW_COUNT;
  RETURN backlog + since;
END
$$;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.forget FROM PUBLIC;
COMMENT ON FUNCTION presstime.forget IS 'Drops a sink, rule or schedule with all that it had pending, and keeps its history. Returns how many deliveries were dropped.';

-- Failed attempts.

CREATE OR REPLACE FUNCTION presstime.failure_state(next_attempt_at timestamptz) RETURNS text IMMUTABLE PARALLEL SAFE
  RETURN CASE WHEN next_attempt_at IS NULL THEN 'failed' ELSE 'retrying' END;
COMMENT ON FUNCTION presstime.failure_state IS 'The state that the views show for a row in trouble.';

CREATE OR REPLACE FUNCTION presstime.due_retries(kind text) RETURNS SETOF presstime.failure LANGUAGE sql STABLE AS $$
SELECT * FROM presstime.failure f WHERE f.kind = due_retries.kind AND f.next_attempt_at <= now() AND (SELECT NOT presstime.is_paused(due_retries.kind))
$$;
COMMENT ON FUNCTION presstime.due_retries IS 'The failures of a kind whose wait is over, unless it is paused. An edit may have voided some.';

-- An index has no room for a key of over about 2,700 bytes.
CREATE OR REPLACE FUNCTION presstime.short_key(key text) RETURNS text STABLE PARALLEL SAFE
  RETURN CASE WHEN octet_length(key) <= 1000 THEN key ELSE left(key, 100) || '...' || encode(sha256(convert_to(key, 'UTF8')), 'hex') END;
COMMENT ON FUNCTION presstime.short_key IS 'A row''s key as the views have it. One of over 1,000 bytes is cut short, and ends in its hash.';

-- A row that is already waiting is left alone, so two pollers, or a statement sent twice,
-- charge one attempt. The wait doubles with each attempt, up to five minutes. age_from is given only for a row that is too old.
CREATE OR REPLACE FUNCTION presstime.fail(
  kind text, key text, row_version xid, due_at timestamptz, cause text,
  max_attempts integer, backoff interval, cost integer DEFAULT 1, age_from timestamptz DEFAULT NULL
) RETURNS boolean LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
  short constant text := presstime.short_key(key);
  tried integer;
BEGIN
  INSERT INTO presstime.failure AS f (kind, key, long_key, row_version, due_at, attempts, next_attempt_at, last_error, age_from)
  VALUES (fail.kind, short, nullif(fail.key, short), fail.row_version, fail.due_at, cost, now() + backoff, left(cause, 1000), fail.age_from)
  ON CONFLICT (kind, key) DO UPDATE SET
    row_version     = excluded.row_version,
    due_at          = CASE WHEN f.row_version = excluded.row_version THEN f.due_at ELSE excluded.due_at END,
    attempts        = CASE WHEN f.row_version = excluded.row_version THEN f.attempts ELSE 0 END + cost,
    next_attempt_at = now() + CASE WHEN f.row_version = excluded.row_version AND cost > 0
                        THEN least(backoff * 2 ^ least(f.attempts, 20), greatest(backoff, '5 minutes'))
                        ELSE backoff END,
    last_error      = excluded.last_error,
    failed_at       = now(),
    age_from        = excluded.age_from
  WHERE NOT f.row_version = excluded.row_version OR f.next_attempt_at <= now()
  RETURNING attempts INTO tried;
  IF NOT FOUND THEN
    RETURN false;
  END IF;

  IF cost > 0 AND tried >= max_attempts THEN
    UPDATE presstime.failure SET next_attempt_at = NULL WHERE kind = fail.kind AND key = short;
    INSERT INTO presstime.event (type, data)
    SELECT 'job.failed', jsonb_build_object('kind', fail.kind, 'key', short, 'attempts', tried, 'error', left(cause, 1000))
    WHERE presstime.wanted('job.failed');
  END IF;
  RETURN true;
END
$$;
COMMENT ON FUNCTION presstime.fail IS 'Records a failed attempt (cost 1) or a deferral (cost 0), and parks the row after max_attempts. False if it was already waiting.';

-- One lookup for each key. Given them all at once, the planner may read every failure of the kind instead.
CREATE OR REPLACE FUNCTION presstime.clear_failures(kind text, keys text[]) RETURNS jsonb
  LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
  failed_keys text[];
  failed_key  text;
  attempts    integer[] := '{}';
  failures    integer;
BEGIN
  IF (SELECT f.key FROM presstime.failure f WHERE f.kind = clear_failures.kind ORDER BY f.key LIMIT 1) IS NULL THEN
    RETURN NULL;
  END IF;
  failed_keys := ARRAY(SELECT given FROM unnest(keys) given
                       WHERE (SELECT true FROM presstime.failure f WHERE f.kind = clear_failures.kind AND f.key = given));
  FOREACH failed_key IN ARRAY failed_keys LOOP
    DELETE FROM presstime.failure f WHERE f.kind = clear_failures.kind AND f.key = failed_key RETURNING f.attempts INTO failures;
    attempts := attempts || failures;
  END LOOP;
  RETURN jsonb_object(failed_keys, attempts::text[]);
END
$$;
COMMENT ON FUNCTION presstime.clear_failures IS 'Drops any record of failure that these jobs have, and returns the attempts of each by its key.';

CREATE OR REPLACE FUNCTION presstime.attempts(cleared jsonb, key text) RETURNS integer IMMUTABLE PARALLEL SAFE
  RETURN coalesce((cleared ->> key)::integer, 0) + 1;
COMMENT ON FUNCTION presstime.attempts IS 'How many attempts a job that is done has taken, given what clear_failures returned.';

CREATE OR REPLACE FUNCTION presstime.assert(condition boolean, message text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF condition IS NOT TRUE THEN
    RAISE triggered_data_change_violation USING MESSAGE = message;
  END IF;
  RETURN true;
END
$$;
COMMENT ON FUNCTION presstime.assert IS 'Fails the statement with an error of the kind that a row can cause, unless the condition holds.';

-- IS TRUE has the keys hashed. On statistics from before the failures, any join would read all of them for each row.
CREATE OR REPLACE FUNCTION presstime.retry_rows(kind text, keys text[]) RETURNS bigint
BEGIN ATOMIC
  WITH freed AS (
    UPDATE presstime.failure f SET attempts = 0, next_attempt_at = now(), released = true
    WHERE f.kind = retry_rows.kind AND (f.key IN (SELECT unnest(keys))) IS TRUE
    RETURNING 1
  )
  SELECT count(*) FROM freed;
END;
REVOKE EXECUTE ON FUNCTION presstime.retry_rows FROM PUBLIC;
COMMENT ON FUNCTION presstime.retry_rows IS 'The part of retry() for rows in the table failure.';

-- Runs outside a transaction. Their start and their end are two commits, so one that has a start, no end and
-- no lock was interrupted. The time of the start tells one attempt from another.

CREATE OR REPLACE FUNCTION presstime.begin_run(kind text, digest text, queued_key text, seen timestamptz, slot timestamptz, next_slot timestamptz, poller text)
  RETURNS SETOF presstime.schedule_run LANGUAGE plpgsql AS $$
DECLARE
  run_key text;
BEGIN
  PERFORM FROM presstime.schedule s WHERE s.kind = begin_run.kind AND presstime.may_work(s.kind, digest) FOR NO KEY UPDATE SKIP LOCKED;
  IF FOUND THEN
    run_key := coalesce(queued_key, CASE WHEN slot <= now() THEN presstime.set_aside(kind, seen, slot, next_slot) END);
    RETURN QUERY
    UPDATE presstime.schedule_run r SET started_at = now(), poller = begin_run.poller
    WHERE r.kind = begin_run.kind AND r.key = run_key AND r.started_at IS NULL AND NOT presstime.is_waiting(r.kind, r.key)
    RETURNING r.*;
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.begin_run IS 'Notes the start of a slot, or of the queued run with this key, and returns the run; or nothing, if it is not to be made now.';

-- With no cause it is done. An interrupted run is tried again at once, and its cause may be left out.
CREATE OR REPLACE FUNCTION presstime.end_run(
  kind text, key text, started_at timestamptz, rows bigint, cause text, interrupted boolean, max_attempts integer, backoff interval,
  OUT outcome text, OUT lateness float8
) LANGUAGE plpgsql AS $$
DECLARE
  run presstime.schedule_run;
BEGIN
  SELECT * INTO run FROM presstime.schedule_run r
  WHERE r.kind = end_run.kind AND r.key = end_run.key AND r.started_at = end_run.started_at FOR UPDATE;
  IF NOT FOUND THEN
    outcome := 'gone';
  ELSIF cause IS NULL AND NOT interrupted THEN
    DELETE FROM presstime.schedule_run r WHERE r.kind = run.kind AND r.key = run.key;
    outcome := 'done';
    lateness := presstime.finish_run(run, rows);
  ELSE
    UPDATE presstime.schedule_run r SET started_at = NULL WHERE r.kind = run.kind AND r.key = run.key;
    outcome := 'failed';
    PERFORM presstime.fail(kind, key, '0', coalesce(run.asked_at, run.slot), coalesce(cause, presstime.interruption(run.poller)),
                           max_attempts, CASE WHEN interrupted THEN '0' ELSE backoff END);
    INSERT INTO presstime.done (kind, key, due_at, started_at, done_at, poller, attempts, outcome)
    SELECT f.kind, f.key, f.due_at, run.started_at, clock_timestamp(), run.poller, f.attempts, 'interrupted'
    FROM presstime.failure f WHERE interrupted AND f.kind = run.kind AND f.key = run.key;
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.end_run IS 'Records how the attempt that began at this time has ended. The outcome is done, failed, or gone (it has been recorded).';

-- Recurring schedules. The poller works out the calendar; these functions move along it. Each
-- compares the next slot with the one that the poller saw, so it is safe to repeat and to race.

-- +goose Up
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

CREATE FUNCTION presstime.slot() RETURNS timestamptz STABLE PARALLEL SAFE
  RETURN nullif(current_setting('presstime.slot', true), '')::timestamptz;
COMMENT ON FUNCTION presstime.slot IS 'In a schedule''s SQL, the slot that is being run, however late. Elsewhere NULL.';

CREATE FUNCTION presstime.previous_slot() RETURNS timestamptz STABLE PARALLEL SAFE
  RETURN nullif(current_setting('presstime.previous_slot', true), '')::timestamptz;
COMMENT ON FUNCTION presstime.previous_slot IS 'In a schedule''s SQL, the start of the window that ends at slot(). Elsewhere NULL.';

CREATE FUNCTION presstime.slot_key(slot timestamptz) RETURNS text STABLE PARALLEL SAFE
  RETURN to_char(slot AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"');
COMMENT ON FUNCTION presstime.slot_key IS 'The key of a slot in jobs and history.';

-- +goose StatementBegin
CREATE FUNCTION presstime.trigger(name text) RETURNS text
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  target presstime.schedule;
  asked  timestamptz := clock_timestamp();
  queued text;
BEGIN
  SELECT * INTO target FROM presstime.schedule s WHERE trigger.name IN (s.name, s.kind);
  IF NOT FOUND THEN
    RAISE no_data_found USING MESSAGE = format('there is no schedule %L; there are: %s',
      name, (SELECT coalesce(string_agg(s.name, ', ' ORDER BY s.name), 'none') FROM presstime.schedule s));
  END IF;

  -- A trigger that has not started stands for this one too, so a double click runs once.
  SELECT r.key INTO queued FROM presstime.schedule_run r
  WHERE r.kind = target.kind AND r.triggered
    AND NOT EXISTS (SELECT FROM presstime.failure f WHERE f.kind = r.kind AND f.key = r.key)
  LIMIT 1 FOR UPDATE SKIP LOCKED;

  INSERT INTO presstime.schedule_run (kind, key, slot, previous_slot, triggered)
  VALUES (target.kind, coalesce(queued, 'trigger:' || to_char(asked AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')),
          asked, target.previous_slot, true)
  ON CONFLICT (kind, key) DO UPDATE SET slot = excluded.slot, previous_slot = excluded.previous_slot
  RETURNING key INTO queued;
  RETURN queued;
END
$$;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.trigger FROM PUBLIC;
COMMENT ON FUNCTION presstime.trigger IS 'Queues a run of a schedule, which a poller makes within a second, and returns its key in jobs and history. The schedule''s slots and windows stay as they are.';

-- +goose StatementBegin
CREATE FUNCTION presstime.advance_schedule(kind text, seen timestamptz, slot timestamptz, next_slot timestamptz) RETURNS boolean
BEGIN ATOMIC
  WITH moved AS (
    UPDATE presstime.schedule s SET previous_slot = slot, next_slot = advance_schedule.next_slot, begun = true
    WHERE s.kind = advance_schedule.kind AND s.next_slot = seen
    RETURNING 1
  )
  SELECT EXISTS (TABLE moved);
END;
-- +goose StatementEnd
COMMENT ON FUNCTION presstime.advance_schedule IS 'Moves a schedule past a slot, unless its next slot is no longer the one seen.';

-- It has the rights of its caller. EXECUTE refuses COMMIT, so no SQL can part the work from its record.
-- +goose StatementBegin
CREATE FUNCTION presstime.run_slot(
  kind text, queued_key text, seen timestamptz, slot timestamptz, next_slot timestamptz, sql text, poller text,
  OUT outcome text, OUT lateness float8
) LANGUAGE plpgsql AS $$
DECLARE
  target presstime.schedule;
  run    presstime.schedule_run;
BEGIN
  SELECT * INTO target FROM presstime.schedule s
  WHERE s.kind = run_slot.kind AND NOT presstime.paused(s.kind) FOR NO KEY UPDATE SKIP LOCKED;
  IF NOT FOUND THEN
    outcome := 'busy';
    RETURN;
  END IF;

  IF queued_key IS NOT NULL THEN
    DELETE FROM presstime.schedule_run r
    WHERE r.kind = target.kind AND r.key = queued_key
      AND NOT EXISTS (SELECT FROM presstime.failure f
                      WHERE f.kind = r.kind AND f.key = r.key AND (f.next_attempt_at <= now()) IS NOT TRUE)
    RETURNING * INTO run;
  ELSIF target.next_slot = seen AND slot <= now() THEN
    run := ROW(target.kind, presstime.slot_key(slot), slot, target.previous_slot, false);
  END IF;
  IF run.key IS NULL THEN
    outcome := 'gone';
    RETURN;
  END IF;

  PERFORM set_config('presstime.slot', to_json(run.slot) #>> '{}', true),
          set_config('presstime.previous_slot', to_json(run.previous_slot) #>> '{}', true);
  IF sql <> '' THEN
    EXECUTE sql || E'\n; SELECT'; -- EXECUTE refuses SELECT INTO as the last statement
    DISCARD TEMP; -- the connection is shared
  END IF;

  IF queued_key IS NULL THEN
    PERFORM presstime.advance_schedule(kind, seen, slot, next_slot);
  ELSE
    DELETE FROM presstime.failure f WHERE f.kind = run.kind AND f.key = run.key;
  END IF;
  INSERT INTO presstime.event (type, data)
  SELECT 'schedule.' || target.name, jsonb_build_object(
    'schedule', target.name, 'slot', run.slot, 'previousSlot', run.previous_slot, 'triggered', run.triggered)
  WHERE presstime.wanted('schedule.' || target.name);
  INSERT INTO presstime.done AS d (kind, key, due_at, done_at, poller)
  VALUES (run.kind, run.key, run.slot, clock_timestamp(), run_slot.poller)
  RETURNING 'done', extract(epoch FROM d.done_at - d.due_at) INTO outcome, lateness;
END
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION presstime.run_slot IS 'Runs a slot, or the queued run with this key. The outcome is done, busy (paused, or another run is under way) or gone (someone else has done it).';

CREATE VIEW presstime.schedule_jobs AS
SELECT kind, presstime.slot_key(next_slot) AS key,
       CASE WHEN next_slot > now() THEN 'scheduled' ELSE 'due' END AS state,
       next_slot AS due_at, 0 AS attempts, NULL::timestamptz AS next_attempt_at, NULL::text AS last_error
FROM presstime.schedule
UNION ALL
SELECT kind, key, CASE WHEN f.attempts IS NULL THEN 'due' ELSE presstime.failure_state(f.next_attempt_at) END,
       r.slot, coalesce(f.attempts, 0), f.next_attempt_at, f.last_error
FROM presstime.schedule_run r LEFT JOIN presstime.failure f USING (kind, key);
COMMENT ON VIEW presstime.schedule_jobs IS 'The part of jobs that is schedules: the next slot of each, triggers, and slots in trouble.';

CREATE VIEW presstime.schedule_counts AS
SELECT kind,
       count(*) FILTER (WHERE state = 'scheduled') AS scheduled,
       count(*) FILTER (WHERE state = 'due') AS due,
       count(*) FILTER (WHERE state = 'retrying') AS retrying,
       count(*) FILTER (WHERE state = 'failed') AS failed,
       min(due_at) FILTER (WHERE state IN ('due', 'retrying')) AS oldest_due_at,
       (SELECT f.last_error FROM presstime.failure f WHERE f.kind = j.kind ORDER BY f.failed_at DESC LIMIT 1) AS last_error
FROM presstime.schedule_jobs j GROUP BY kind;
COMMENT ON VIEW presstime.schedule_counts IS 'The part of dashboard that is schedules.';

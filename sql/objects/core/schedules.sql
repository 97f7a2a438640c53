-- Recurring schedules. The poller works out the calendar; these functions move along it. Each
-- compares the next slot with the one that the poller saw, so it is safe to repeat and to race.

CREATE OR REPLACE FUNCTION presstime.slot() RETURNS timestamptz STABLE PARALLEL SAFE
  RETURN nullif(current_setting('presstime.slot', true), '')::timestamptz;
COMMENT ON FUNCTION presstime.slot IS 'In a schedule''s SQL, the slot that is being run, however late. Elsewhere NULL.';

CREATE OR REPLACE FUNCTION presstime.previous_slot() RETURNS timestamptz STABLE PARALLEL SAFE
  RETURN nullif(current_setting('presstime.previous_slot', true), '')::timestamptz;
COMMENT ON FUNCTION presstime.previous_slot IS 'In a schedule''s SQL, the start of the window that ends at slot(). Elsewhere NULL.';

CREATE OR REPLACE FUNCTION presstime.slot_key(slot timestamptz) RETURNS text STABLE PARALLEL SAFE
  RETURN to_char(slot AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"');
COMMENT ON FUNCTION presstime.slot_key IS 'The key of a slot in jobs and history.';

CREATE OR REPLACE FUNCTION presstime.advance_schedule(kind text, seen timestamptz, slot timestamptz, next_slot timestamptz) RETURNS boolean
BEGIN ATOMIC
  WITH moved AS (
    UPDATE presstime.schedule s SET previous_slot = slot, next_slot = advance_schedule.next_slot, begun = true
    WHERE s.kind = advance_schedule.kind AND s.next_slot = seen
    RETURNING 1
  )
  SELECT EXISTS (TABLE moved);
END;
COMMENT ON FUNCTION presstime.advance_schedule IS 'Moves a schedule past a slot, unless its next slot is no longer the one seen.';

-- It has the rights of its caller.
CREATE OR REPLACE FUNCTION presstime.run_slot(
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
    PERFORM presstime.run_as_guest(ARRAY[sql || E'\n; SELECT'], NULL::text); -- EXECUTE refuses SELECT INTO as the last statement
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
COMMENT ON FUNCTION presstime.run_slot IS 'Runs a slot, or the queued run with this key. The outcome is done, busy (paused, or another run is under way) or gone (someone else has done it).';

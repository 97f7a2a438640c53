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

CREATE OR REPLACE FUNCTION presstime.set_aside(kind text, seen timestamptz, slot timestamptz, next_slot timestamptz) RETURNS text
  LANGUAGE plpgsql AS $$
DECLARE
  window_start constant timestamptz := (SELECT s.previous_slot FROM presstime.schedule s WHERE s.kind = set_aside.kind);
BEGIN
  IF NOT presstime.advance_schedule(kind, seen, slot, next_slot) THEN
    RETURN NULL;
  END IF;
  INSERT INTO presstime.schedule_run (kind, key, slot, previous_slot, is_trigger)
  VALUES (kind, presstime.slot_key(slot), slot, window_start, false) ON CONFLICT DO NOTHING;
  RETURN presstime.slot_key(slot);
END
$$;
COMMENT ON FUNCTION presstime.set_aside IS 'Moves a schedule that the caller has locked past a slot, and queues that with its window. Returns its key, or NULL if someone else has moved it.';

CREATE OR REPLACE FUNCTION presstime.is_waiting(kind text, key text) RETURNS boolean STABLE
  RETURN EXISTS (SELECT FROM presstime.failure f
                 WHERE f.kind = is_waiting.kind AND f.key = is_waiting.key AND (f.next_attempt_at <= now()) IS NOT TRUE);
COMMENT ON FUNCTION presstime.is_waiting IS 'Whether a run is parked, or its next attempt has not come.';

CREATE OR REPLACE FUNCTION presstime.interruption(poller text) RETURNS text STABLE PARALLEL SAFE
  RETURN format('interrupted, as the poller %s died or lost its connection; some of its sql may have taken effect', poller);
COMMENT ON FUNCTION presstime.interruption IS 'The last_error of a run outside a transaction whose end nobody recorded.';

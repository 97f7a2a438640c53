-- Rules that have steps, or a call. Each step is a rule to presstime.expire, and the table sequence has how far each row has got.

-- As for a reminder, the record is what keeps a step from being done twice. A step that was skipped leaves the gaps as they were.
CREATE OR REPLACE FUNCTION presstime.record_steps(rule jsonb, keys text[], bases timestamptz[], is_done boolean) RETURNS jsonb
  LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  problems jsonb;
BEGIN
  WITH ours AS (
    INSERT INTO presstime.sequence AS s (kind, key, long_key, key_form, due_at, step, step_after, done_at, delay, call)
    SELECT rule ->> 'kind', presstime.short_key(key), nullif(key, presstime.short_key(key)), rule ->> 'key_form', base, rule ->> 'step', (rule -> 'step_after')::float8,
           CASE WHEN is_done THEN (SELECT clock_timestamp()) END, CASE WHEN NOT is_done THEN interval '0' END, CASE WHEN is_done AND rule ? 'call' THEN 0 END
    FROM unnest(keys, bases) c (key, base)
    ON CONFLICT (kind, key) DO UPDATE
    SET key_form = excluded.key_form, due_at = excluded.due_at, step = excluded.step, step_after = excluded.step_after, call = excluded.call, notice = NULL, next_at = NULL, dormant = false,
        done_at = CASE WHEN is_done OR s.due_at <> excluded.due_at THEN excluded.done_at ELSE s.done_at END,
        delay = CASE WHEN is_done OR s.due_at <> excluded.due_at THEN excluded.delay ELSE s.delay END
    WHERE (s.key_form, s.due_at, s.step) <> (excluded.key_form, excluded.due_at, excluded.step)
    RETURNING key
  )
  SELECT jsonb_object_agg(key, 'leave'::text) INTO problems FROM unnest(keys) key WHERE presstime.short_key(key) COLLATE "C" NOT IN (TABLE ours);
  RETURN problems;
END
$$;
COMMENT ON FUNCTION presstime.record_steps IS 'Records a step as done or skipped for some rows, and returns the problems of those for which it was already.';

CREATE OR REPLACE FUNCTION presstime.await_events(rule jsonb, keys text[], events bigint[]) RETURNS void
  LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
BEGIN
  UPDATE presstime.sequence s SET call = CASE WHEN rule ? 'call' THEN c.event END, notice = CASE WHEN rule ? 'warns' THEN c.event END
  FROM unnest(keys, events) c (key, event),
       LATERAL (SELECT r.ctid FROM presstime.sequence r WHERE r.kind = rule ->> 'kind' AND r.key = presstime.short_key(c.key) OFFSET 0) record (place)
  WHERE s.ctid = record.place;
END
$$;
COMMENT ON FUNCTION presstime.await_events IS 'Has the next step of some rows wait for their calls or reminders.';

-- A delivery that is parked, or whose sink has left the file, may never be made, and holds nothing back.
CREATE OR REPLACE FUNCTION presstime.notice_holds_until(event bigint) RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT SET enable_seqscan = off AS $$
BEGIN
  RETURN (SELECT now() + least(greatest(now() - d.due_at, '100 ms'), '1 minute')
          FROM presstime.delivery d JOIN presstime.kind k USING (kind)
          WHERE d.event_id = event AND d.next_attempt_at IS NOT NULL AND k.removed_at IS NULL LIMIT 1);
END
$$;
COMMENT ON FUNCTION presstime.notice_holds_until IS 'When to look again whether a reminder has been delivered. NULL if it has.';

CREATE OR REPLACE FUNCTION presstime.retime(rule jsonb, keys text[]) RETURNS integer
  LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
  changed integer := 0;
BEGIN
  IF keys <> '{}' AND presstime.in_force(rule ->> 'kind', rule ->> 'digest') THEN
    EXECUTE format('EXECUTE %I(%s)', presstime.prepare(rule ->> 'retime'), presstime.argument(1, keys)) INTO changed;
  END IF;
  RETURN changed;
END
$$;
COMMENT ON FUNCTION presstime.retime IS 'Brings the records of these rows of a rule with steps into line with the rows, and returns how many it had to change.';

CREATE OR REPLACE FUNCTION presstime.awaited_call(kind text, key text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT s.call FROM presstime.sequence s WHERE s.kind = awaited_call.kind AND s.key = presstime.short_key(awaited_call.key));
END
$$;
COMMENT ON FUNCTION presstime.awaited_call IS 'The event of the call whose answer a row is waiting for.';

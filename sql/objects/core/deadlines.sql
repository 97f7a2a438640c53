-- Deadline rules. Their SQL is in the configuration file only: the poller hands it to these
-- functions, which have the rights of their caller.

-- A function, so that an idle rule costs one statement, settings included. What it writes is only
-- a cache, and not worth waiting for the disk. It soon gives up on a locked table, as other rules need its connection.
CREATE OR REPLACE FUNCTION presstime.probe_deadline(zone text, query text, restore_session boolean) RETURNS SETOF record
  LANGUAGE plpgsql AS $$
BEGIN
  IF restore_session THEN
    PERFORM presstime.save_session();
  END IF;
  PERFORM set_config('timezone', zone, true), set_config('search_path', presstime.business_path(), true),
          set_config('jit', 'off', true), set_config('lock_timeout', '500ms', true), set_config('max_parallel_workers_per_gather', '0', true);
  RETURN QUERY EXECUTE query;
  IF restore_session THEN
    PERFORM presstime.restore_session();
  END IF;
  PERFORM set_config('synchronous_commit', 'off', true);
EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
  PERFORM presstime.release_session();
  RAISE;
END
$$;
COMMENT ON FUNCTION presstime.probe_deadline IS 'Runs a poller''s probe of a rule''s table, in the rule''s zone.';

CREATE OR REPLACE FUNCTION presstime.from_epoch(seconds numeric, after interval) RETURNS timestamptz STABLE PARALLEL SAFE
  RETURN CASE WHEN seconds >= 253402300800 THEN 'infinity' ELSE to_timestamp(seconds::float8) + after END;
COMMENT ON FUNCTION presstime.from_epoch IS 'When a count of seconds since 1970 falls due. After the year 9999 it is infinite.';

-- Adding months cannot be undone by taking them away: 28 to 31 August all lead to 28 February, and no day of February leads to 31 August.
CREATE OR REPLACE FUNCTION presstime.last_before_months(wall timestamp, months interval) RETURNS timestamp IMMUTABLE PARALLEL SAFE
  RETURN CASE WHEN wall - months + months < wall THEN date_trunc('day', wall - months) + interval '23:59:59.999999'
              ELSE greatest(wall - months, wall + interval '1 day' - months - interval '1 day') END;
COMMENT ON FUNCTION presstime.last_before_months IS 'The latest time that, with these months added, is not after the given one.';

CREATE OR REPLACE FUNCTION presstime.key_parts(keys text[], part integer) RETURNS text[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  RETURN ARRAY(SELECT (('{' || key || '}')::text[])[part] FROM unnest(keys) key);
END
$$;
COMMENT ON FUNCTION presstime.key_parts IS 'One column''s values, from keys of several columns.';

CREATE OR REPLACE FUNCTION presstime.estimate_rows(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  plan json;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN (plan -> 0 -> 'Plan' ->> 'Plan Rows')::numeric;
END
$$;
COMMENT ON FUNCTION presstime.estimate_rows IS 'How many rows the planner expects of a query.';

-- "changed" only gives the type of the table's rows, which each statement of "then" gets as $1.
-- The action is set, delete or notify. In a claim of notify, the problem "skipped" marks a reminder that is too old.
CREATE OR REPLACE FUNCTION presstime.expire(
  rule text, poller text, claim_sql text, set_sql text, then_sql text[], still_due_sql text, recheck boolean, changed anyarray,
  action text, keep_history boolean,
  OUT claimed integer, OUT place text, OUT failed integer, OUT lateness real[]
) LANGUAGE plpgsql AS $$
DECLARE
  this_kind constant text := 'deadline:' || rule;
  sorting   constant text := current_setting('enable_sort');
  batch     presstime.claim[];
  skipped   presstime.claim[] := '{}';
  keys      text[];
  stuck     text[] := '{}';
  omitted   text[];
  report    jsonb;
  row_data  jsonb;
  old_keys  jsonb;
  cleared   jsonb;
  finished  timestamptz;
BEGIN
  PERFORM FROM presstime.kind WHERE kind = this_kind FOR KEY SHARE; -- a rename waits for the batch

  -- 1. Lock the rows. On stale statistics the planner would sort the whole backlog for each batch.
  PERFORM set_config('enable_sort', 'off', true);
  EXECUTE format('SELECT ARRAY(SELECT c::presstime.claim FROM (%s) c)', claim_sql) INTO batch;
  PERFORM set_config('enable_sort', sorting, true);
  claimed := cardinality(batch);
  place := coalesce((batch[claimed]).place, '');

  -- The claim saw other tables as they were when it began. A user may have committed since.
  IF recheck THEN
    EXECUTE still_due_sql INTO keys USING ARRAY(SELECT c.key FROM unnest(batch) c);
    batch := ARRAY(SELECT c FROM unnest(batch) c WHERE c.problem IS NOT NULL OR c.key IN (SELECT unnest(keys)));
  END IF;

  -- 2. A reminder changes no row, so its record is what keeps it from firing twice.
  IF action = 'notify' THEN
    WITH ours AS (
      INSERT INTO presstime.notified (kind, due_at, key)
      SELECT this_kind, c.due_at, c.key FROM unnest(batch) c WHERE coalesce(c.problem, 'skipped') = 'skipped'
      ON CONFLICT DO NOTHING RETURNING key
    )
    SELECT coalesce(array_agg(c) FILTER (WHERE c.problem IS DISTINCT FROM 'skipped'), '{}'), coalesce(array_agg(c) FILTER (WHERE c.problem = 'skipped'), '{}')
    INTO batch, skipped FROM unnest(batch) c WHERE c.problem <> 'skipped' OR c.key COLLATE "C" IN (TABLE ours);
  END IF;

  -- 3. Act. Rows that the rule leaves due would expire again and again: undo it, and go on without them.
  LOOP
    keys := ARRAY(SELECT c.key FROM unnest(batch) c WHERE c.problem IS NULL);
    EXIT WHEN keys = '{}' OR set_sql = '';
    BEGIN
      report := presstime.run_as_guest(then_sql, changed, set_sql, keys);
      row_data := report -> 'data';
      old_keys := nullif(report -> 'old_keys', 'null');
      EXIT WHEN action = 'notify' AND then_sql = '{}';
      EXECUTE still_due_sql INTO stuck USING keys || ARRAY(SELECT jsonb_object_keys(old_keys));
      EXIT WHEN stuck = '{}';
      stuck := ARRAY(SELECT coalesce(old_keys ->> key, key) FROM unnest(stuck) key);
      RAISE SQLSTATE 'PT001';
    EXCEPTION WHEN SQLSTATE 'PT001' THEN
      IF NOT stuck && keys THEN
        RAISE;
      END IF;
      IF action = 'notify' THEN
        DELETE FROM presstime.notified n USING unnest(batch) c
        WHERE n.kind = this_kind AND n.due_at = c.due_at AND n.key = c.key AND c.key IN (SELECT unnest(stuck));
      END IF;
      batch := ARRAY(
        SELECT ROW(c.key, c.row_version, c.due_at, c.late_from,
                   CASE WHEN c.key NOT IN (SELECT unnest(stuck)) THEN c.problem
                        WHEN action = 'notify' THEN 'the rule''s "then" moves the row''s due to a time that has come, so it would fire for ever and was undone: correct the rule, or a trigger on the table'
                        WHEN action = 'delete' THEN 'the row is still there and due after "delete", so that was undone: a trigger or rule keeps it, or "then" puts it back'
                        ELSE 'the rule''s "set" leaves the row matching "where" and still due, so it was undone: correct the rule, or a trigger that keeps the row from changing'
                   END, c.place)::presstime.claim
        FROM unnest(batch) c);
    END;
  END LOOP;

  -- 4. Record what came of each row.
  SELECT count(*) INTO failed FROM unnest(batch) c
  WHERE CASE WHEN c.problem IS NOT NULL THEN presstime.fail(this_kind, c.key, c.row_version, c.late_from, c.problem, 1, '0') END;
  cleared := presstime.clear_failures(this_kind, keys || ARRAY(SELECT c.key FROM unnest(skipped) c));

  IF presstime.wanted('deadline.' || rule) THEN
    omitted := ARRAY[CASE WHEN NOT keep_history THEN 'key' END, CASE WHEN row_data IS NULL THEN 'row' END];
    -- RFC 3339 has no offset with seconds, such as Monrovia's until 1972, so such a time is written in UTC.
    INSERT INTO presstime.event (type, data)
    SELECT 'deadline.' || rule,
           jsonb_build_object('rule', rule, 'key', c.key, 'row', row_data -> c.key,
                              'dueAt', CASE WHEN date_part('timezone', c.due_at)::integer % 60 = 0 THEN to_jsonb(c.due_at)
                                            ELSE to_jsonb((to_jsonb(c.due_at AT TIME ZONE 'UTC') #>> '{}') || '+00:00') END) - omitted
    FROM unnest(batch) c WHERE c.problem IS NULL;
  END IF;

  UPDATE presstime.deadline d
  SET due = greatest(d.due - claimed, 0), oldest_due_at = CASE WHEN d.due > claimed THEN coalesce((batch[cardinality(batch)]).late_from, d.oldest_due_at) END
  WHERE d.kind = (SELECT x.kind FROM presstime.deadline x WHERE x.kind = this_kind AND x.due > 0 AND claimed > 0
                  FOR NO KEY UPDATE SKIP LOCKED);

  finished := clock_timestamp();
  lateness := ARRAY(SELECT date_part('epoch', finished - c.late_from)::real FROM unnest(batch) c WHERE c.problem IS NULL);
  IF keep_history THEN
    INSERT INTO presstime.done (kind, key, due_at, started_at, done_at, poller, attempts, rows)
    SELECT this_kind, c.key, c.late_from, now(), finished, expire.poller, presstime.attempts(cleared, c.key), (action <> 'notify')::integer
    FROM unnest(batch) c WHERE c.problem IS NULL;
  ELSE
    INSERT INTO presstime.tally (kind, done_at, done, max_lateness)
    SELECT this_kind, finished, count(*), finished - min(c.late_from) FROM unnest(batch) c WHERE c.problem IS NULL HAVING count(*) > 0;
  END IF;
  IF cardinality(skipped) > 0 THEN
    INSERT INTO presstime.done (kind, key, due_at, done_at, poller, outcome)
    SELECT this_kind, CASE WHEN keep_history THEN c.key ELSE '' END, c.due_at, finished, expire.poller, 'skipped' FROM unnest(skipped) c;
  END IF;
EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
  PERFORM presstime.release_session();
  RAISE;
END
$$;
COMMENT ON FUNCTION presstime.expire IS 'Does one batch of a deadline rule: claims its rows, acts on them and records them.';

-- Deadline rules. Their SQL is in the configuration file only: the poller hands it to these
-- functions, which have the rights of their caller.

-- Every field is checked before it is cast, as catching an error would cost a subtransaction a row.
CREATE OR REPLACE FUNCTION presstime.read_due(typed text, after interval DEFAULT '0') RETURNS timestamptz
  LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
  part  text[];
  day   date;
  hour  integer;
  wall  timestamp;
BEGIN
  IF length(typed) > 100 THEN
    RETURN NULL;
  ELSIF typed ~ '^[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9:]+)?$' THEN -- far quicker than capturing
    part := ARRAY[substr(typed, 1, 4), substr(typed, 6, 2), substr(typed, 9, 2), substr(typed, 12)];
  ELSE
    IF getdatabaseencoding() = 'UTF8' THEN -- normalize refuses any other
      typed := normalize(typed, NFKC);
    END IF;
    typed := btrim(regexp_replace(lower(typed COLLATE "C"), '[\s\u200b-\u200f\ufeff]+', ' ', 'g'));
    typed := regexp_replace(translate(typed, '‐–—−', '----'), '^([0-9]{4})([0-9]{2})([0-9]{2})(?=$|[ t])', '\1-\2-\3');
    part := regexp_match(typed, '^([0-9]{4}) ?[-/.年] ?([0-9]{1,2}) ?[-/.月] ?([0-9]{1,2})(?: ?[日号] ?|\.?$|,? |t(?=[0-9]))(.*)$');
  END IF;
  -- A year below 1000 is a typing error, and would expire the row at once.
  IF part IS NULL OR part[1]::integer < 1000 OR part[2]::integer NOT BETWEEN 1 AND 12 THEN
    RETURN NULL;
  END IF;
  day := make_date(part[1]::integer, part[2]::integer, 1) + (part[3]::integer - 1);
  IF date_part('month', day) <> part[2]::integer THEN
    RETURN NULL;
  ELSIF part[4] = '' THEN
    RETURN (day + 1 + after)::timestamptz;
  ELSIF part[4] ~ '^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$' THEN
    RETURN (day + part[4]::time)::timestamptz + after;
  ELSIF part[4] ~ '^[^:]*:[0-9]+-[0-9]+:[0-9]+$' AND typed !~ '[0-9]t[0-9]' THEN -- 9:00-12:00 is a span, not an offset
    RETURN NULL;
  END IF;

  part := regexp_match(
    regexp_replace(regexp_replace(part[4], '(?<=[0-9]) ?[时点]整?$|(?<=^[0-9]|^[0-9]{2})(?= ?[ap]m)', ':00'), ' ?[分秒]$', ''),
    '^(凌晨|早上|上午|下午|晚上)? ?([0-9]{1,2}) ?[:时点] ?([0-5]?[0-9])(?: ?[:分] ?([0-5]?[0-9](?:\.[0-9]+)?))?'
    ' ?([ap]m)? ?(z|utc|gmt)?(?:([-+])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?)?$');
  hour := part[2]::integer;
  IF part IS NULL OR hour > 24 OR (hour = 24 AND part[3]::integer + coalesce(part[4]::float8, 0) > 0)
     OR (hour > 12 AND coalesce(part[1], part[5]) IN ('凌晨', '早上', '上午', 'am'))
     OR (hour = 12 AND part[1] IN ('早上', '上午')) OR (part[1] = '晚上' AND hour < 5) THEN
    RETURN NULL;
  END IF;
  hour := CASE WHEN hour = 12 AND part[1] = '晚上' THEN 24
               WHEN hour = 12 AND coalesce(part[1], part[5]) IN ('凌晨', 'am') THEN 0
               WHEN hour < 12 AND coalesce(part[1], part[5]) IN ('下午', '晚上', 'pm') THEN hour + 12
               ELSE hour END;
  wall := day + make_interval(hours => hour, mins => part[3]::integer, secs => coalesce(part[4]::float8, 0));
  IF part[6] IS NULL AND part[7] IS NULL THEN
    RETURN wall::timestamptz + after;
  END IF;
  RETURN wall AT TIME ZONE coalesce((part[7] || part[8] || ':' || coalesce(part[9], '00'))::interval, '0') + after;
END
$$;
COMMENT ON FUNCTION presstime.read_due IS 'When a date or time typed with the year first falls due, in the session''s zone; a plain date, when that day ends. NULL if it is neither.';

CREATE OR REPLACE FUNCTION presstime.unreadable_due(column_name text, typed text) RETURNS text STABLE PARALLEL SAFE
  RETURN CASE WHEN typed !~ '^[\s\u00a0\u2000-\u200f\u202f\u3000\ufeff]*$' THEN
    format('%s is %L, which %s: write it as 2026-03-05 or 2026-03-05 18:00', column_name, left(typed, 100),
      CASE WHEN typed ~ '^\s*[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}' THEN 'is ambiguous, as it does not start with a four-digit year'
           WHEN typed ~ '^\s*[0-9]{4}[-/.年][0-9]{1,2}[-/.月][0-9]{1,2}日?\s*$' THEN 'is no day of the calendar'
           ELSE 'is not a date, or not a time of day' END) END;
COMMENT ON FUNCTION presstime.unreadable_due IS 'Why read_due gave NULL for this text. NULL if it is blank, which is no fault.';

-- A function, so that an idle rule costs one statement, settings included. What it writes is only
-- a cache, and not worth waiting for the disk. It soon gives up on a locked table, as other rules need its connection.
CREATE OR REPLACE FUNCTION presstime.probe_deadline(zone text, query text, restore_session boolean DEFAULT false) RETURNS SETOF record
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

-- The last argument only gives the type of the table's rows, which each statement of "then" gets as $1.
CREATE OR REPLACE FUNCTION presstime.expire(
  rule text, poller text, claim_sql text, set_sql text, then_sql text[], still_due_sql text, recheck boolean, changed anyarray,
  OUT claimed integer, OUT place text, OUT failed integer, OUT lateness real[]
) LANGUAGE plpgsql AS $$
DECLARE
  this_kind constant text := 'deadline:' || rule;
  sorting   constant text := current_setting('enable_sort');
  batch     presstime.claim[];
  keys      text[];
  stuck     text[] := '{}';
  finished  timestamptz;
BEGIN
  -- On stale statistics the planner would sort the whole backlog for each batch.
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

  -- Rows that the rule leaves due would expire again and again: undo it, and go on without them.
  LOOP
    keys := ARRAY(SELECT c.key FROM unnest(batch) c WHERE c.problem IS NULL);
    EXIT WHEN keys = '{}';
    BEGIN
      PERFORM presstime.run_as_guest(then_sql, changed, set_sql, keys);
      EXECUTE still_due_sql INTO stuck USING keys;
      EXIT WHEN stuck = '{}';
      RAISE SQLSTATE 'PT001';
    EXCEPTION WHEN SQLSTATE 'PT001' THEN
      IF NOT stuck && keys THEN
        RAISE;
      END IF;
      batch := ARRAY(
        SELECT ROW(c.key, c.row_version, c.due_at, c.late_from,
                   CASE WHEN c.key IN (SELECT unnest(stuck))
                        THEN 'the rule''s "set" leaves the row matching "where" and still due, so it was undone: correct the rule, or a trigger that keeps the row from changing'
                        ELSE c.problem END, c.place)::presstime.claim
        FROM unnest(batch) c);
    END;
  END LOOP;

  SELECT count(*) INTO failed FROM unnest(batch) c
  WHERE CASE WHEN c.problem IS NOT NULL THEN presstime.fail(this_kind, c.key, c.row_version, c.late_from, c.problem, 1, '0') END;

  PERFORM presstime.clear_failures(this_kind, keys);

  IF presstime.wanted('deadline.' || rule) THEN
    INSERT INTO presstime.event (type, data)
    SELECT 'deadline.' || rule, jsonb_build_object('rule', rule, 'key', c.key, 'dueAt', c.due_at)
    FROM unnest(batch) c WHERE c.problem IS NULL;
  END IF;

  UPDATE presstime.deadline d
  SET due = greatest(d.due - claimed, 0), oldest_due_at = CASE WHEN d.due > claimed THEN (batch[cardinality(batch)]).late_from END
  WHERE d.kind = (SELECT x.kind FROM presstime.deadline x WHERE x.kind = this_kind AND x.due > 0 AND claimed > 0
                  FOR NO KEY UPDATE SKIP LOCKED);

  finished := clock_timestamp();
  WITH recorded AS (
    INSERT INTO presstime.done AS d (kind, key, due_at, done_at, poller)
    SELECT this_kind, c.key, c.late_from, finished, expire.poller FROM unnest(batch) c WHERE c.problem IS NULL
    RETURNING date_part('epoch', finished - d.due_at)::real
  )
  SELECT ARRAY(TABLE recorded) INTO lateness;
EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
  PERFORM presstime.release_session();
  RAISE;
END
$$;
COMMENT ON FUNCTION presstime.expire IS 'Does one batch of a deadline rule: claims, changes and records its rows.';

-- What a rule's statements use to tell when a row is due, and which job it is.

CREATE OR REPLACE FUNCTION presstime.from_epoch(seconds numeric, after interval) RETURNS timestamptz STABLE PARALLEL SAFE
  RETURN CASE WHEN seconds >= 253402300800 THEN 'infinity' ELSE to_timestamp(seconds::float8) + after END;
COMMENT ON FUNCTION presstime.from_epoch IS 'When a count of seconds since 1970 falls due. After the year 9999 it is infinite.';

-- Adding months cannot be undone by taking them away: 28 to 31 August all lead to 28 February, and no day of February leads to 31 August.
CREATE OR REPLACE FUNCTION presstime.last_before_months(wall timestamp, months interval) RETURNS timestamp IMMUTABLE PARALLEL SAFE
  RETURN CASE WHEN wall - months + months < wall THEN date_trunc('day', wall - months) + interval '23:59:59.999999'
              ELSE greatest(wall - months, wall + interval '1 day' - months - interval '1 day') END;
COMMENT ON FUNCTION presstime.last_before_months IS 'The latest time that, with these months added, is not after the given one.';

-- currtid2 follows a row's updates whatever they did to its key. It takes the right to read that very table, also of a partition.
CREATE OR REPLACE FUNCTION presstime.moved_to(relation oid, place tid) RETURNS tid LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
  IF has_table_privilege(relation, 'SELECT') AND pg_relation_filenode(relation) IS NOT NULL THEN
    RETURN nullif(currtid2(relation::regclass::text, place), place);
  END IF;
  RETURN NULL;
END
$$;
COMMENT ON FUNCTION presstime.moved_to IS 'The ctid of the newest version of a row that has been updated. NULL if it has not.';

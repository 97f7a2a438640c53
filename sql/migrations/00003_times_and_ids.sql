-- Functions that let one statement serve business tables of either shape: times with or without
-- a zone, and ids with or without a sequence. (Version 2 builds indexes; it is in pkg/database.)

-- +goose Up
SELECT set_config('search_path', presstime.business_path() || ', pg_temp', true);

CREATE FUNCTION presstime.instant(stored timestamptz) RETURNS timestamptz
  IMMUTABLE PARALLEL SAFE RETURN stored;
CREATE FUNCTION presstime.instant(stored timestamp) RETURNS timestamptz
  STABLE PARALLEL SAFE RETURN stored AT TIME ZONE presstime.timezone();
COMMENT ON FUNCTION presstime.instant(timestamptz) IS 'The instant that a time in a business table stands for.';
COMMENT ON FUNCTION presstime.instant(timestamp) IS 'The instant that a time with no zone stands for, whatever the zone of the session.';

CREATE FUNCTION presstime.stored(instant timestamptz, like_column timestamptz) RETURNS timestamptz
  IMMUTABLE PARALLEL SAFE RETURN instant;
CREATE FUNCTION presstime.stored(instant timestamptz, like_column timestamp) RETURNS timestamp
  STABLE PARALLEL SAFE RETURN instant AT TIME ZONE presstime.timezone();
COMMENT ON FUNCTION presstime.stored(timestamptz, timestamptz) IS 'An instant as the given column stores it. Only the column''s type is used, so its indexes still serve.';
COMMENT ON FUNCTION presstime.stored(timestamptz, timestamp) IS 'An instant as a column with no zone stores it.';

CREATE SEQUENCE presstime.fallback_id START WITH 1000000000;
COMMENT ON SEQUENCE presstime.fallback_id IS 'Ids for adopted tables that have no sequence of their own.';

-- Ids come from the table's own sequence, so the application's inserts do not meet them. Rows
-- can be imported ahead of a sequence at any time, so ids that are in use are passed over;
-- setval would be quicker, but can move a sequence backwards under a concurrent nextval.
-- +goose StatementBegin
CREATE FUNCTION presstime.new_ids(business_table regclass, wanted integer) RETURNS bigint[]
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  source  regclass := coalesce(pg_get_serial_sequence(business_table::text, 'id'), 'presstime.fallback_id');
  in_use  text := format('SELECT id FROM %s WHERE id BETWEEN $1 AND $2', business_table);
  block   integer := wanted;
  drawn   bigint[];
  taken   bigint[];
  ids     bigint[] := '{}';
BEGIN
  IF business_table <> ALL ('{wm_news, ap_author, ap_channel, ap_article, ap_article_config, ap_article_content}'::regclass[]) THEN
    RAISE invalid_parameter_value USING MESSAGE = format('%s is not a business table', business_table);
  END IF;
  IF business_table = 'ap_article'::regclass THEN
    -- News whose article is gone will create it again under the same id.
    in_use := in_use || ' UNION ALL SELECT article_id FROM wm_news WHERE article_id BETWEEN $1 AND $2';
  END IF;
  WHILE cardinality(ids) < wanted LOOP
    drawn := ARRAY(SELECT nextval(source) FROM generate_series(1, block));
    EXECUTE format('SELECT ARRAY(%s)', in_use) INTO taken USING drawn[1], drawn[block];
    IF taken <> '{}' THEN
      drawn := ARRAY(SELECT unnest(drawn) EXCEPT SELECT unnest(taken) ORDER BY 1);
    END IF;
    ids := ids || drawn;
    block := least(block * 2, 100000);
  END LOOP;
  RETURN ids[1:wanted];
END
$$;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION presstime.new_ids FROM PUBLIC;
COMMENT ON FUNCTION presstime.new_ids IS 'So many unused ids for a business table.';

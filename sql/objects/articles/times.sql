-- One statement serves business tables whose times have a zone, and those whose times have none.

CREATE OR REPLACE FUNCTION presstime.instant(stored timestamptz) RETURNS timestamptz
  IMMUTABLE PARALLEL SAFE RETURN stored;
COMMENT ON FUNCTION presstime.instant(timestamptz) IS 'The instant that a time in a business table stands for.';

CREATE OR REPLACE FUNCTION presstime.instant(stored timestamp) RETURNS timestamptz
  STABLE PARALLEL SAFE RETURN stored AT TIME ZONE presstime.timezone();
COMMENT ON FUNCTION presstime.instant(timestamp) IS 'The instant that a time with no zone stands for, whatever the zone of the session.';

CREATE OR REPLACE FUNCTION presstime.stored(instant timestamptz, like_column timestamptz) RETURNS timestamptz
  IMMUTABLE PARALLEL SAFE RETURN instant;
COMMENT ON FUNCTION presstime.stored(timestamptz, timestamptz) IS 'An instant as the given column stores it. Only the column''s type is used, so its indexes still serve.';

CREATE OR REPLACE FUNCTION presstime.stored(instant timestamptz, like_column timestamp) RETURNS timestamp
  STABLE PARALLEL SAFE RETURN instant AT TIME ZONE presstime.timezone();
COMMENT ON FUNCTION presstime.stored(timestamptz, timestamp) IS 'An instant as a column with no zone stores it.';

CREATE OR REPLACE FUNCTION presstime.date_of(publish_time anyelement, created_time anycompatible) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE AS $$
SELECT coalesce(presstime.instant(publish_time), presstime.instant(created_time), 'epoch')
$$;
COMMENT ON FUNCTION presstime.date_of IS 'The date of a row of ap_article, as in the path of its page.';

-- Deadlines that people have typed.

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
  IF part IS NULL OR part[1]::integer = 0 OR part[2]::integer NOT BETWEEN 1 AND 12 THEN
    RETURN NULL;
  END IF;
  day := make_date(part[1]::integer, part[2]::integer, 1) + (part[3]::integer - 1);
  IF date_part('month', day) <> part[2]::integer THEN
    RETURN NULL;
  ELSIF day < '1971-01-01' THEN
    RETURN '-infinity';
  ELSIF part[4] = '' THEN
    RETURN (day + after + interval '1 day')::timestamptz;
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
COMMENT ON FUNCTION presstime.read_due IS 'When a date or time typed with the year first falls due, in the session''s zone; a plain date, when that day ends. NULL if it is neither, and -infinity if it is before 1971.';

CREATE OR REPLACE FUNCTION presstime.unreadable_due(column_name text, typed text) RETURNS text STABLE PARALLEL SAFE
  RETURN CASE WHEN typed !~ '^[\s\u00a0\u2000-\u200f\u202f\u3000\ufeff]*$' AND presstime.read_due(typed) IS NULL THEN
    format('%s is %L, which %s: write it as 2026-03-05 or 2026-03-05 18:00', column_name, left(typed, 100),
      CASE WHEN typed ~ '^\s*[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}' THEN 'is ambiguous, as it does not start with a four-digit year'
           WHEN typed ~ '^\s*[0-9]{4}[-/.年][0-9]{1,2}[-/.月][0-9]{1,2}日?\s*$' THEN 'is no day of the calendar'
           ELSE 'is not a date, or not a time of day' END) END;
COMMENT ON FUNCTION presstime.unreadable_due IS 'Why read_due gave NULL for this text. NULL if it did not, or if the text is blank, which is no fault.';

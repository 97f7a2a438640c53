-- Kinds of job: whether one exists, is paused, or takes an event.

CREATE OR REPLACE FUNCTION presstime.paused(kind text) RETURNS boolean STABLE
  RETURN EXISTS (SELECT FROM presstime.kind k WHERE k.kind = paused.kind AND k.paused);
COMMENT ON FUNCTION presstime.paused IS 'Whether a kind is paused.';

CREATE OR REPLACE FUNCTION presstime.wanted(event_type text) RETURNS boolean STABLE
  RETURN EXISTS (SELECT FROM presstime.kind WHERE event_type LIKE ANY (events));
COMMENT ON FUNCTION presstime.wanted IS 'Whether any registered sink takes this type of event.';

CREATE OR REPLACE FUNCTION presstime.require_kind(kind text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM presstime.kind k WHERE k.kind = require_kind.kind) THEN
    RAISE no_data_found USING MESSAGE = format('there is no kind %L; there are: %s',
      kind, (SELECT string_agg(k.kind, ', ' ORDER BY k.kind) FROM presstime.kind k));
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.require_kind IS 'Raises an error that lists the kinds, unless this is one.';

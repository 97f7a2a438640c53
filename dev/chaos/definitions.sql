-- The audit of which definition was in force, who put it there, and who had the right to.

-- Each change to a rule, schedule or sink in presstime.kind.
CREATE TABLE chaos.change (
  seq      bigint PRIMARY KEY DEFAULT nextval('chaos.seq'),
  xid      xid8 NOT NULL DEFAULT pg_current_xact_id(),
  began    timestamptz NOT NULL DEFAULT now(),
  client   text NOT NULL DEFAULT current_setting('application_name'),
  action   text NOT NULL, -- add, change, rename or remove
  kind     text NOT NULL,
  digest   text NOT NULL,
  settings jsonb NOT NULL
);

-- Each time that the lead was taken or, with no client, given up.
CREATE TABLE chaos.term (seq bigint PRIMARY KEY DEFAULT nextval('chaos.seq'), xid xid8 NOT NULL DEFAULT pg_current_xact_id(), client text);

CREATE TABLE chaos.beat (
  xid     xid8 NOT NULL DEFAULT pg_current_xact_id(),
  at      timestamptz NOT NULL DEFAULT now(),
  client  text NOT NULL DEFAULT current_setting('application_name'),
  process text NOT NULL
);

-- Each claim of an event for the partner.
CREATE TABLE chaos.lease (
  xid      xid8 NOT NULL DEFAULT pg_current_xact_id(),
  began    timestamptz NOT NULL DEFAULT now(),
  client   text NOT NULL DEFAULT current_setting('application_name'),
  event_id bigint NOT NULL
);

CREATE FUNCTION chaos.note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  CASE TG_TABLE_NAME
  WHEN 'kind' THEN
    INSERT INTO chaos.change (action, kind, digest, settings)
    VALUES (CASE WHEN TG_OP = 'INSERT' THEN 'add' WHEN NEW.kind <> OLD.kind THEN 'rename' WHEN NEW.removed_at IS NOT NULL THEN 'remove' ELSE 'change' END,
            NEW.kind, NEW.digest, NEW.settings);
  WHEN 'leader' THEN
    INSERT INTO chaos.term (client) VALUES (CASE WHEN TG_OP <> 'DELETE' THEN current_setting('application_name') END);
  WHEN 'heartbeat' THEN
    INSERT INTO chaos.beat (process) VALUES (NEW.process);
  WHEN 'delivery' THEN
    INSERT INTO chaos.lease (event_id) VALUES (NEW.event_id);
  END CASE;
  RETURN NULL;
END
$$;

CREATE TRIGGER note_new AFTER INSERT ON presstime.kind FOR EACH ROW WHEN (NEW.kind LIKE '%:%') EXECUTE FUNCTION chaos.note();
CREATE TRIGGER note AFTER UPDATE ON presstime.kind FOR EACH ROW
  WHEN ((NEW.kind, NEW.digest, NEW.removed_at IS NULL) <> (OLD.kind, OLD.digest, OLD.removed_at IS NULL)) EXECUTE FUNCTION chaos.note();
CREATE TRIGGER note_new AFTER INSERT OR DELETE ON presstime.leader FOR EACH ROW EXECUTE FUNCTION chaos.note();
CREATE TRIGGER note AFTER UPDATE ON presstime.leader FOR EACH ROW WHEN (NEW.process <> OLD.process) EXECUTE FUNCTION chaos.note();
CREATE TRIGGER note AFTER INSERT OR UPDATE ON presstime.heartbeat FOR EACH ROW EXECUTE FUNCTION chaos.note();
CREATE TRIGGER note AFTER UPDATE OF lease ON presstime.delivery FOR EACH ROW
  WHEN (NEW.lease IS NOT NULL AND NEW.kind = 'deliver:partner') EXECUTE FUNCTION chaos.note();

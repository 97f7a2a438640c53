-- What editors call to make, move, change and cancel a release. A refusal of one value names it as its COLUMN.

CREATE OR REPLACE FUNCTION presstime.release_name(name text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  -- Only a database in UTF8 knows the no-break and the ideographic space.
  name := btrim(name, E' \t\r\n' || CASE WHEN getdatabaseencoding() = 'UTF8' THEN convert_from(decode('c2a0e38080', 'hex'), 'UTF8') ELSE '' END);
  IF (length(name) BETWEEN 1 AND 200) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING COLUMN = 'name', MESSAGE = 'a release needs a name, of 200 characters at most';
  END IF;
  RETURN name;
END
$$;
COMMENT ON FUNCTION presstime.release_name IS 'A name as it is stored, or else an error.';

CREATE OR REPLACE FUNCTION presstime.release_time(at timestamptz) RETURNS timestamptz LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF (at BETWEEN '1970-01-01Z' AND '9999-01-01Z') IS NOT TRUE THEN
    RAISE invalid_parameter_value USING COLUMN = 'at', MESSAGE = 'a release needs a time, in the years 1970 to 9998';
  END IF;
  RETURN at;
END
$$;
COMMENT ON FUNCTION presstime.release_time IS 'The time, or else an error.';

CREATE OR REPLACE FUNCTION presstime.create_release(name text, at timestamptz, publish bigint[], take_down bigint[] DEFAULT '{}') RETURNS bigint
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
  created bigint;
BEGIN
  INSERT INTO presstime.release (name, due_at)
  VALUES (presstime.release_name(create_release.name), presstime.release_time(create_release.at)) RETURNING id INTO created;
  PERFORM presstime.add_to_release(created, publish, take_down);
  PERFORM presstime.hint('release');
  RETURN created;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.create_release FROM PUBLIC;
COMMENT ON FUNCTION presstime.create_release IS 'Has some news published and others taken down at a time, in one commit. Returns the id of the release.';

CREATE OR REPLACE FUNCTION presstime.move_release(id bigint, at timestamptz) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
  moved presstime.release := presstime.lock_release(id);
BEGIN
  IF moved.due_at = at THEN
    RETURN;
  END IF;
  UPDATE presstime.release r SET due_at = presstime.release_time(move_release.at), set_at = now(), blocked_at = NULL
  WHERE r.id = moved.id RETURNING * INTO moved;
  DELETE FROM presstime.failure f WHERE f.kind = 'release' AND f.key = moved.id::text;
  PERFORM presstime.date_members(moved, ARRAY(SELECT m.news_id FROM presstime.release_member m WHERE m.release_id = moved.id AND NOT (m.take_down OR m.deleted)));
  PERFORM presstime.hint('release');
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.move_release FROM PUBLIC;
COMMENT ON FUNCTION presstime.move_release IS 'Gives an open release another time.';

CREATE OR REPLACE FUNCTION presstime.add_to_release(id bigint, publish bigint[] DEFAULT '{}', take_down bigint[] DEFAULT '{}') RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
  changed constant presstime.release := presstime.lock_release(id);
BEGIN
  PERFORM presstime.add_members(changed, publish, false);
  PERFORM presstime.add_members(changed, take_down, true);
  PERFORM presstime.require_members(id);
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.add_to_release FROM PUBLIC;
COMMENT ON FUNCTION presstime.add_to_release IS 'Adds news to an open release. Any that it has already stays.';

CREATE OR REPLACE FUNCTION presstime.remove_from_release(id bigint, news bigint[]) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
BEGIN
  PERFORM presstime.lock_release(id);
  PERFORM presstime.drop_members(id, news);
  PERFORM presstime.require_members(id);
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.remove_from_release FROM PUBLIC;
COMMENT ON FUNCTION presstime.remove_from_release IS 'Takes news out of an open release. What was to be published needs approving again.';

CREATE OR REPLACE FUNCTION presstime.change_release(id bigint, publish bigint[] DEFAULT NULL, take_down bigint[] DEFAULT NULL, name text DEFAULT NULL)
  RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
BEGIN
  PERFORM presstime.lock_release(id);
  UPDATE presstime.release r SET name = presstime.release_name(coalesce(name, r.name)) WHERE r.id = id;
  PERFORM presstime.drop_members(id, ARRAY(
    SELECT m.news_id FROM presstime.release_member m WHERE m.release_id = id AND NOT m.take_down AND publish IS NOT NULL EXCEPT SELECT unnest(publish)));
  PERFORM presstime.drop_members(id, ARRAY(
    SELECT m.news_id FROM presstime.release_member m WHERE m.release_id = id AND m.take_down AND take_down IS NOT NULL EXCEPT SELECT unnest(take_down)));
  PERFORM presstime.add_to_release(id, publish, take_down);
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.change_release FROM PUBLIC;
COMMENT ON FUNCTION presstime.change_release IS 'Replaces the lists or the name of an open release. What is NULL stays.';

CREATE OR REPLACE FUNCTION presstime.cancel_release(id bigint) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF EXISTS (SELECT FROM presstime.release r WHERE r.id = cancel_release.id AND r.state = 'cancelled') THEN
    RETURN;
  END IF;
  PERFORM presstime.lock_release(id);
  UPDATE presstime.release r SET state = 'cancelled', closed_at = now() WHERE r.id = cancel_release.id;
  DELETE FROM presstime.failure f WHERE f.kind = 'release' AND f.key = id::text;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.cancel_release FROM PUBLIC;
COMMENT ON FUNCTION presstime.cancel_release IS 'Cancels a release, or fails if it has gone out. What was to be published needs approving again.';

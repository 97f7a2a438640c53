-- Joining and leaving a release. These have the rights of their callers, the functions of release_actions.sql.

CREATE OR REPLACE FUNCTION presstime.lock_release(release_id bigint) RETURNS presstime.release LANGUAGE plpgsql AS $$
DECLARE
  locked presstime.release;
BEGIN
  SELECT * INTO locked FROM presstime.release r WHERE r.id = release_id FOR NO KEY UPDATE;
  IF NOT FOUND THEN
    RAISE no_data_found USING MESSAGE = format('there is no release %s', coalesce(release_id::text, 'NULL'));
  ELSIF locked.state <> 'open' THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE = format('the release %s has been %s, and can no longer be changed', release_id, locked.state);
  END IF;
  DELETE FROM presstime.failure f WHERE f.kind = 'release' AND f.key = release_id::text AND NOT f.released AND f.age_from IS NULL;
  UPDATE presstime.failure f SET attempts = 0, next_attempt_at = now() WHERE f.kind = 'release' AND f.key = release_id::text AND f.released;
  RETURN locked;
END
$$;
COMMENT ON FUNCTION presstime.lock_release IS 'Locks an open release that is about to change, and gives it new attempts, unless it is parked for its age.';

-- With the release's time, members lie in the part of the queue that no scan reads, and applications show when they
-- go out. The write also makes a batch that is claiming one of them pass over it.
CREATE OR REPLACE FUNCTION presstime.date_members(release presstime.release, news_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
  PERFORM FROM wm_news n WHERE n.id = ANY (news_ids) ORDER BY n.id FOR NO KEY UPDATE;
  UPDATE presstime.release_member m SET own_time = presstime.instant(n.publish_time)
  FROM wm_news n
  WHERE m.release_id = release.id AND m.news_id = ANY (news_ids) AND n.id = m.news_id AND presstime.instant(n.publish_time) IS DISTINCT FROM m.held_time;
  WITH dated AS (
    UPDATE wm_news n SET publish_time = presstime.stored(release.due_at, n.publish_time)
    WHERE n.id = ANY (news_ids) AND n.status IS DISTINCT FROM 9
    RETURNING n.id, presstime.instant(n.publish_time) AS held_time
  )
  UPDATE presstime.release_member m SET held_time = dated.held_time FROM dated WHERE m.release_id = release.id AND m.news_id = dated.id;
END
$$;
COMMENT ON FUNCTION presstime.date_members IS 'Gives members the publish_time of their release, and remembers any of their own.';

CREATE OR REPLACE FUNCTION presstime.add_members(release presstime.release, news_ids bigint[], take_down boolean) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  list    constant text := CASE WHEN take_down THEN 'take_down' ELSE 'publish' END;
  refused record;
BEGIN
  news_ids := ARRAY(SELECT unnest(news_ids) EXCEPT
                    SELECT m.news_id FROM presstime.release_member m WHERE m.release_id = release.id AND m.take_down = take_down);
  IF cardinality(news_ids) + (SELECT count(*) FROM presstime.release_member m WHERE m.release_id = release.id) > 10000 THEN
    RAISE invalid_parameter_value USING COLUMN = list, MESSAGE = 'a release has 10,000 news at most';
  END IF;
  PERFORM FROM wm_news n WHERE n.id = ANY (news_ids) ORDER BY n.id FOR NO KEY UPDATE;

  SELECT given.id, n.id IS NULL AS unknown, m.release_id INTO refused
  FROM unnest(news_ids) given (id)
  LEFT JOIN wm_news n ON n.id = given.id
  LEFT JOIN presstime.release_member m ON m.news_id = given.id AND m.open
  WHERE n.id IS NULL OR m.news_id IS NOT NULL OR n.status = 9 AND NOT take_down
  ORDER BY given.id LIMIT 1;
  IF refused.unknown THEN
    RAISE no_data_found USING COLUMN = list, MESSAGE = format('there is no news %s', coalesce(refused.id::text, 'NULL'));
  ELSIF refused.release_id = release.id THEN
    RAISE invalid_parameter_value USING COLUMN = list, MESSAGE = format('news %s cannot both go out and come down', refused.id);
  ELSIF refused.release_id IS NOT NULL THEN
    RAISE unique_violation USING CONSTRAINT = 'one_open_release', MESSAGE = format('news %s is already in the release %s', refused.id, refused.release_id);
  ELSIF FOUND THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE = format('news %s is already published; to release a correction, edit it first', refused.id);
  END IF;

  INSERT INTO presstime.release_member (release_id, news_id, take_down) SELECT release.id, unnest(news_ids), take_down;
  IF NOT take_down THEN
    PERFORM presstime.date_members(release, news_ids);
    UPDATE presstime.correction c SET keep_date = false WHERE c.news_id = ANY (news_ids) AND NOT c.asked;
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.add_members IS 'Adds news to one of the two lists of a release.';

-- An approval was for the release. Status 3 and not 1, as an application may approve what is submitted by itself.
CREATE OR REPLACE FUNCTION presstime.let_go(former presstime.release_member[]) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  held constant bigint[] := ARRAY(SELECT m.news_id FROM unnest(former) m WHERE NOT (m.take_down OR m.deleted));
BEGIN
  PERFORM FROM wm_news n WHERE n.id = ANY (held) ORDER BY n.id FOR NO KEY UPDATE;
  UPDATE wm_news n SET
    status       = CASE WHEN n.status IN (1, 4, 8) THEN 3 ELSE n.status END,
    publish_time = CASE WHEN presstime.instant(n.publish_time) = m.held_time THEN presstime.stored(m.own_time, n.publish_time) ELSE n.publish_time END
  FROM unnest(former) m WHERE n.id = m.news_id AND NOT (m.take_down OR m.deleted) AND n.status IS DISTINCT FROM 9;
  PERFORM presstime.assert(false, format('a trigger or policy on wm_news kept news %s approved, so it would go out alone', n.id))
  FROM wm_news n WHERE n.id = ANY (held) AND {{template "approved"}};
END
$$;
COMMENT ON FUNCTION presstime.let_go IS 'Gives former members their own publish_time back, and sends the approved ones back for review.';

CREATE OR REPLACE FUNCTION presstime.drop_members(release_id bigint, news_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  former presstime.release_member[];
BEGIN
  WITH dropped AS (DELETE FROM presstime.release_member m WHERE m.release_id = release_id AND m.news_id = ANY (news_ids) RETURNING m AS member)
  SELECT ARRAY(SELECT member FROM dropped) INTO former;
  PERFORM presstime.let_go(former);
END
$$;
COMMENT ON FUNCTION presstime.drop_members IS 'Takes news out of a release.';

CREATE OR REPLACE FUNCTION presstime.require_members(release_id bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM presstime.release_member m WHERE m.release_id = require_members.release_id) THEN
    RAISE invalid_parameter_value USING COLUMN = 'publish', MESSAGE = 'a release needs at least one news; one that is not wanted can be cancelled';
  END IF;
END
$$;
COMMENT ON FUNCTION presstime.require_members IS 'Refuses to leave a release empty.';

-- A trigger, so that a poller needs no right to write publish_time.
CREATE OR REPLACE FUNCTION presstime.close_release() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  former presstime.release_member[];
BEGIN
  WITH closed AS (UPDATE presstime.release_member m SET open = false WHERE m.release_id = NEW.id RETURNING m AS member)
  SELECT ARRAY(SELECT member FROM closed) INTO former;
  IF NEW.state = 'cancelled' THEN
    PERFORM presstime.let_go(former);
  ELSE -- Someone may have given a member another time since it joined.
    UPDATE wm_news n SET publish_time = presstime.stored(NEW.due_at, n.publish_time)
    FROM unnest(former) m WHERE n.id = m.news_id AND NOT m.take_down AND presstime.instant(n.publish_time) IS DISTINCT FROM m.held_time;
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.close_release FROM PUBLIC;
COMMENT ON FUNCTION presstime.close_release IS 'Frees the members of a release that is published or cancelled.';

CREATE OR REPLACE TRIGGER close_release AFTER UPDATE OF state ON presstime.release FOR EACH ROW
  WHEN (OLD.state = 'open' AND NEW.state <> 'open') EXECUTE FUNCTION presstime.close_release();

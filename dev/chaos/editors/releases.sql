-- A release has two to five first publishes, or now and then 30, and up to two takedowns. A constraint
-- refuses the last member of a bad one. The log has an entry for the release, and one for each publish.
CREATE FUNCTION chaos.act_on_release(action text, pick integer, at timestamptz) RETURNS bigint LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  size      constant integer := CASE WHEN pick < 30 THEN 30 ELSE 2 + pick % 4 END;
  target    bigint;
  publish   bigint[];
  take_down bigint[];
  entry     bigint;
BEGIN
  IF action IN ('release', 'bad release') THEN
    take_down := ARRAY(SELECT n.id FROM wm_news n WHERE n.status = 9 AND NOT EXISTS (SELECT FROM chaos.member m WHERE m.id = n.id AND m.take_down)
                       ORDER BY n.id DESC LIMIT pick % 3);
    INSERT INTO chaos.lock (id) SELECT unnest(take_down);
  ELSE
    SELECT r.id INTO target FROM presstime.releases r WHERE r.state = 'open' AND r.name = 'release'
    ORDER BY abs(date_part('epoch', r.due_at - now())) OFFSET pick % 2 LIMIT 1;
    INSERT INTO chaos.lock (id) SELECT m.id FROM chaos.member m WHERE m.release = target;
  END IF;

  BEGIN
    CASE action
    WHEN 'release', 'bad release' THEN
      publish := ARRAY(SELECT (chaos.approve('Member', 4, NULL, 1, CASE WHEN action = 'bad release' AND i = size THEN 'bad' END)).id
                       FROM generate_series(1, size) i);
      target := presstime.create_release(action, at, publish, take_down);
      INSERT INTO chaos.member (release, id, take_down) SELECT target, id, id = ANY (take_down) FROM unnest(publish || take_down) id;
    WHEN 'move release' THEN
      PERFORM presstime.move_release(target, at);
    WHEN 'cancel release' THEN
      PERFORM presstime.cancel_release(target);
    END CASE;
  EXCEPTION WHEN no_data_found OR object_not_in_prerequisite_state OR unique_violation THEN
    RETURN NULL; -- It has gone out meanwhile, or another editor has deleted a member or put it in a release.
  END;

  INSERT INTO chaos.edit (action, matter, id, due, title, release)
  SELECT action, 'publish', n.id, at, n.title, target FROM chaos.member m JOIN wm_news n USING (id) WHERE m.release = target AND NOT m.take_down;
  INSERT INTO chaos.edit (action, matter, id, due) VALUES (action, 'release', target, at) RETURNING seq INTO entry;
  RETURN entry;
END
$$;

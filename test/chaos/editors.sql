-- One action of an editor or a customer, in plain SQL as any client would write it. It returns the
-- number of its last entry in the log, or NULL if it found nothing to change. Targets are the rows
-- about to fall due and the newest ones, so that actions race with the pollers and with each other.
CREATE FUNCTION chaos.act(action text, pick integer, delay float8) RETURNS bigint LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  at       constant timestamptz := clock_timestamp() + make_interval(secs => delay);
  target   bigint;
  headline text;
  entry    bigint;
BEGIN
  CASE action
  WHEN 'approve', 'burst', 'bad news' THEN
    FOR i IN 1 .. CASE action WHEN 'burst' THEN 60 ELSE 1 END LOOP
      target := nextval('chaos.id');
      headline := format('Story %s draft 0', target);
      INSERT INTO wm_news (id, labels, title, content, channel_id, type, status, publish_time, user_id, images)
      VALUES (target, target, headline, headline, 1, 0, 4 + 4 * (pick % 2), at,
              CASE WHEN action = 'bad news' AND pick % 2 = 0 THEN 2 ELSE 1 END, -- user 2 is no author
              CASE WHEN action = 'bad news' AND pick % 2 = 1 THEN 'bad' END);
      INSERT INTO chaos.edit (action, id, due, title)
      VALUES (replace(action, 'burst', 'approve'), target, at, headline) RETURNING seq INTO entry;
    END LOOP;
    RETURN entry;

  WHEN 'reschedule', 'reject' THEN
    SELECT n.id INTO target FROM wm_news n WHERE n.status IN (4, 8) AND n.user_id = 1 AND n.images IS NULL
    ORDER BY abs(date_part('epoch', n.publish_time - now())) NULLS FIRST OFFSET pick % 2 LIMIT 1;
    UPDATE wm_news n SET publish_time = CASE action WHEN 'reject' THEN n.publish_time ELSE at END,
                         status = CASE action WHEN 'reject' THEN 2 ELSE n.status END
    WHERE n.id = target AND n.status IN (4, 8) RETURNING n.title INTO headline;

  WHEN 'revise' THEN
    SELECT n.id INTO target FROM wm_news n WHERE n.status IN (2, 9) ORDER BY n.id DESC OFFSET pick % 8 LIMIT 1;
    headline := format('Story %s draft %s', target, nextval('chaos.seq'));
    UPDATE wm_news n SET title = headline, content = headline, status = 4, publish_time = at WHERE n.id = target;

  WHEN 'down', 'up' THEN
    SELECT n.id INTO target FROM wm_news n WHERE n.enable = (action = 'down')::integer AND n.user_id = 1 AND n.images IS NULL
    ORDER BY n.id DESC OFFSET pick % CASE action WHEN 'down' THEN 20 ELSE 3 END LIMIT 1;
    UPDATE wm_news n SET enable = (action = 'up')::integer WHERE n.id = target;

  WHEN 'set takedown' THEN
    SELECT n.id INTO target FROM wm_news n WHERE n.status = 9 ORDER BY n.id DESC OFFSET pick % 8 LIMIT 1;
    PERFORM presstime.schedule_takedown(target, at) WHERE target IS NOT NULL;

  WHEN 'cancel takedown' THEN
    SELECT e.id INTO target FROM chaos.edit e WHERE e.action = 'set takedown' ORDER BY e.seq DESC OFFSET pick % 3 LIMIT 1;
    PERFORM WHERE presstime.cancel_takedown(target);

  WHEN 'order', 'bad order' THEN
    target := nextval('chaos.id');
    INSERT INTO orders (id, due, bad) VALUES (target, at, action = 'bad order');

  WHEN 'extend', 'pay' THEN
    SELECT o.id INTO target FROM orders o WHERE o.status = 'open' AND NOT o.bad ORDER BY o.due LIMIT 1;
    UPDATE orders o SET due = CASE action WHEN 'pay' THEN o.due ELSE at END,
                        status = CASE action WHEN 'pay' THEN 'paid' ELSE o.status END
    WHERE o.id = target AND o.status = 'open';
  END CASE;

  IF FOUND THEN
    INSERT INTO chaos.edit (action, id, due, title) VALUES (action, target, at, headline) RETURNING seq INTO entry;
  END IF;
  RETURN entry;
END
$$;

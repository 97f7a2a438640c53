-- Editors put the news id into labels, and the title into the content. User 2 is no author.
CREATE FUNCTION chaos.approve(series text, status integer, at timestamptz, user_id integer, images text) RETURNS wm_news LANGUAGE sql AS $$
INSERT INTO wm_news (id, labels, title, content, channel_id, type, status, publish_time, user_id, images)
SELECT id, id, headline, headline, 1, 0, status, at, user_id, images
FROM nextval('chaos.id') id, format('%s %s draft 0', series, id) headline
RETURNING *
$$;

-- A news that goes out by itself is titled Story, and one that goes out with a release Member.
CREATE FUNCTION chaos.act_on_news(action text, pick integer, at timestamptz) RETURNS bigint LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  matter   text := 'publish';
  target   bigint;
  headline text;
  article  bigint;
  entry    bigint;
BEGIN
  CASE action
  WHEN 'approve', 'burst', 'bad news' THEN
    FOR i IN 1 .. CASE action WHEN 'burst' THEN 60 ELSE 1 END LOOP
      SELECT n.id, n.title INTO target, headline
      FROM chaos.approve('Story', 4 + 4 * (pick % 2), at, CASE WHEN action = 'bad news' AND pick % 2 = 0 THEN 2 ELSE 1 END,
                         CASE WHEN action = 'bad news' AND pick % 2 = 1 THEN 'bad' END) n;
      entry := chaos.log(true, replace(action, 'burst', 'approve'), matter, target, at, headline);
    END LOOP;
    RETURN entry;

  WHEN 'reschedule', 'reject' THEN
    SELECT n.id INTO target FROM wm_news n WHERE n.status IN (4, 8) AND n.user_id = 1 AND n.images IS NULL AND n.title LIKE 'Story%'
    ORDER BY abs(date_part('epoch', n.publish_time - now())) NULLS FIRST OFFSET pick % 2 LIMIT 1;
    UPDATE wm_news n SET publish_time = CASE action WHEN 'reject' THEN n.publish_time ELSE at END,
                         status = CASE action WHEN 'reject' THEN 2 ELSE n.status END
    WHERE n.id = target AND n.status IN (4, 8) RETURNING n.title INTO headline;

  WHEN 'revise' THEN
    SELECT n.id INTO target FROM wm_news n WHERE n.status IN (2, 9) ORDER BY n.id DESC OFFSET pick % 8 LIMIT 1;
    headline := format('Story %s draft %s', target, nextval('chaos.seq'));
    UPDATE wm_news n SET title = headline, content = headline, status = 4, publish_time = at WHERE n.id = target;

  WHEN 'redate member' THEN -- which must not move it
    matter := 'date';
    SELECT n.id INTO target FROM wm_news n WHERE n.status = 4 AND n.title LIKE 'Member%' ORDER BY n.id DESC OFFSET pick % 4 LIMIT 1;
    UPDATE wm_news n SET publish_time = at WHERE n.id = target AND n.status = 4 AND n.title LIKE 'Member%';

  WHEN 'down', 'up' THEN
    matter := 'enable';
    SELECT n.id INTO target FROM wm_news n WHERE n.enable = (action = 'down')::integer AND n.user_id = 1 AND n.images IS NULL
    ORDER BY n.id DESC OFFSET pick % CASE action WHEN 'down' THEN 20 ELSE 3 END LIMIT 1;
    UPDATE wm_news n SET enable = (action = 'up')::integer WHERE n.id = target;

  WHEN 'set takedown' THEN
    matter := 'takedown';
    SELECT n.id INTO target FROM wm_news n WHERE n.status = 9 ORDER BY n.id DESC OFFSET pick % 8 LIMIT 1 FOR KEY SHARE;
    PERFORM presstime.schedule_takedown(target, at) WHERE target IS NOT NULL;

  WHEN 'cancel takedown' THEN
    matter := 'takedown';
    SELECT e.id INTO target FROM chaos.edit e WHERE e.action = 'set takedown' ORDER BY e.seq DESC OFFSET pick % 3 LIMIT 1;
    PERFORM WHERE presstime.cancel_takedown(target);

  -- A deleted news leaves its article, and that article's takedown, as they are.
  WHEN 'delete news', 'delete article' THEN
    SELECT e.id INTO target FROM chaos.edit e WHERE e.action = (ARRAY['approve', 'revise', 'set takedown'])[1 + pick % 3]
    ORDER BY e.seq DESC OFFSET pick % 4 LIMIT 1;
    SELECT n.article_id INTO article FROM wm_news n WHERE n.id = target FOR UPDATE;
    IF NOT FOUND OR EXISTS (SELECT FROM chaos.member m WHERE m.id = target AND m.take_down) THEN
      RETURN chaos.log(false, action, matter, target, NULL);
    ELSIF action = 'delete article' THEN
      PERFORM chaos.log(presstime.cancel_takedown(target), 'cancel takedown', 'takedown', target, NULL);
      DELETE FROM ap_article_content t WHERE t.article_id = article;
      DELETE FROM ap_article_config c WHERE c.article_id = article;
      DELETE FROM ap_article a WHERE a.id = article;
    END IF;
    DELETE FROM wm_news n WHERE n.id = target;
  END CASE;
  RETURN chaos.log(FOUND, action, matter, target, at, headline);
END
$$;

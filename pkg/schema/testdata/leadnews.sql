-- The six tables as a plain copy from MySQL leaves them: int ids, varchar limits, times with no
-- zone, rows with ids of their own, sequences that were never moved, and hardly a key.
CREATE TABLE wm_news (
  id serial, user_id int, title varchar(36), content text, type smallint, channel_id int,
  labels varchar(20), created_time timestamp, submited_time timestamp, status smallint,
  publish_time timestamp, reason varchar(50), article_id int, images text, enable smallint DEFAULT 1
);
CREATE TABLE ap_author (
  id int NOT NULL, name varchar(20), type smallint, user_id int, created_time timestamp, wm_user_id int
);
CREATE TABLE ap_channel (
  id int PRIMARY KEY, name varchar(10), description varchar(255), is_default smallint, status smallint,
  ord smallint, created_time timestamp
);
CREATE TABLE ap_article (
  id serial, title varchar(50), author_id int, author_name varchar(20), channel_id int, channel_name varchar(10),
  layout smallint, flag smallint, images varchar(1000), labels varchar(500), likes int, collection int,
  comment int, views int, province_id int, city_id int, county_id int, created_time timestamp,
  publish_time timestamp, sync_status smallint DEFAULT 0, origin smallint DEFAULT 0, static_url varchar(150)
);
CREATE TABLE ap_article_config (
  id int NOT NULL, article_id int, is_comment smallint, is_forward smallint, is_down smallint, is_delete smallint
);
CREATE INDEX idx_article_id ON ap_article_config (article_id);
CREATE TABLE ap_article_content (id int GENERATED ALWAYS AS IDENTITY, article_id int, content text);

INSERT INTO ap_author (id, name, wm_user_id) VALUES (4, 'City desk', 1);
INSERT INTO ap_channel (id, name) VALUES (1, '城市');
INSERT INTO wm_news (id, user_id, channel_id, type, status, title, content, publish_time, article_id)
SELECT n, 1, 1, 0, 9, '旧闻 ' || n, '[]', '2021-04-19 08:00', n FROM generate_series(1, 3) n;
INSERT INTO ap_article (id, title, views, publish_time) SELECT id, title, 70, publish_time FROM wm_news;
INSERT INTO ap_article_config SELECT id, id, 1, 1, 0, 0 FROM wm_news;
INSERT INTO ap_article_content OVERRIDING SYSTEM VALUE SELECT id, id, content FROM wm_news;

-- A made-up leadnews system of the layout wm, for MySQL or MariaDB. Its times are Shanghai's.
SET NAMES utf8mb4;

CREATE DATABASE leadnews_wemedia CHARACTER SET utf8mb4;
USE leadnews_wemedia;

CREATE TABLE wm_channel (
  id           int unsigned AUTO_INCREMENT PRIMARY KEY,
  name         varchar(10),
  description  varchar(255),
  is_default   tinyint(1) unsigned,
  status       tinyint(1) unsigned,
  ord          tinyint(3) unsigned,
  created_time datetime
);
INSERT INTO wm_channel VALUES
  (1, '港口', 'Ships and ferries', 1, 1, 1, '2024-01-02 09:00:00'),
  (2, '天气', 'Forecasts',         0, 1, 2, '2024-01-02 09:05:00');

CREATE TABLE wm_user (
  id           int unsigned AUTO_INCREMENT PRIMARY KEY,
  ap_user_id   int,
  ap_author_id int,
  name         varchar(20),
  password     varchar(36),
  salt         varchar(36),
  nickname     varchar(2),
  image        varchar(255),
  location     varchar(20),
  phone        varchar(36),
  status       tinyint(11) unsigned,
  email        varchar(20),
  type         tinyint(1) unsigned,
  score        tinyint(3) unsigned,
  login_time   datetime,
  created_time datetime
);
INSERT INTO wm_user (id, ap_author_id, name, password, nickname, status, type, created_time) VALUES
  (501, 7, '码头记者',     'not a password', '码头', 9, 0, '2024-01-03 10:00:00'),
  (502, 8, 'Weather desk', 'not a password', 'WD',   9, 2, '2024-01-03 10:30:00');

CREATE TABLE wm_news (
  id            int AUTO_INCREMENT PRIMARY KEY,
  user_id       int unsigned,
  title         varchar(36),
  content       longtext,
  type          tinyint(1) unsigned,
  channel_id    int unsigned,
  labels        varchar(20),
  created_time  datetime,
  submited_time datetime,
  status        tinyint(2) unsigned,
  publish_time  datetime,
  reason        varchar(50),
  article_id    bigint unsigned,
  images        longtext,
  enable        tinyint(1) unsigned DEFAULT 1
) AUTO_INCREMENT = 100;
INSERT INTO wm_news VALUES
  -- Published: with three covers, and in a channel that does not exist.
  (1, 501, '新渡轮首航 ⛴', '[{"type":"text","value":"清晨七点半启航。🚢"}]', 3, 1, 'ferry',
   '2024-03-04 16:00:00', '2024-03-04 17:00:00', 9, '2024-03-05 07:30:00', NULL, 1765000000000000101, 'bow.jpg,deck.jpg,stern.jpg', 1),
  (2, 502, 'Fog until noon', '[{"type":"text","value":"Drive slowly."}]', 1, 0, 'fog',
   '2024-07-01 22:00:00', '2024-07-01 22:10:00', 9, '2024-07-01 23:45:00', NULL, 1765000000000000201, 'fog.jpg', 1),
  -- Approved: due, due in a channel that does not exist, and scheduled.
  (3, 501, '灯塔重新开放', '[{"type":"text","value":"周末可以登塔。"}]', 3, 1, 'lighthouse',
   '2024-08-09 11:00:00', '2024-08-09 11:30:00', 8, '2024-08-10 06:00:00', NULL, NULL, 'lamp.jpg,stairs.jpg,view.jpg', 1),
  (4, 502, 'A dry week', '[{"type":"text","value":"No rain is expected."}]', 0, 0, NULL,
   '2024-08-11 08:00:00', '2024-08-11 08:05:00', 4, '2024-08-11 12:00:00', NULL, NULL, NULL, 1),
  (5, 502, 'The next century', '[{"type":"text","value":"Not yet."}]', 0, 2, NULL,
   '2024-08-12 08:00:00', '2024-08-12 08:05:00', 8, '2100-01-01 00:00:00', NULL, NULL, NULL, 1),
  -- A draft.
  (6, 501, 'Untitled', '[]', NULL, 1, NULL, '2024-08-13 08:00:00', NULL, 0, NULL, NULL, NULL, NULL, 1);

CREATE DATABASE leadnews_article CHARACTER SET utf8mb4;
USE leadnews_article;

CREATE TABLE ap_article (
  id           bigint unsigned AUTO_INCREMENT PRIMARY KEY,
  title        varchar(50),
  author_id    int unsigned,
  author_name  varchar(20),
  channel_id   int unsigned,
  channel_name varchar(10),
  layout       tinyint(1) unsigned,
  flag         tinyint(3) unsigned,
  images       varchar(1000),
  labels       varchar(500),
  likes        int(5) unsigned,
  collection   int(5) unsigned,
  comment      int(5) unsigned,
  views        int(5) unsigned,
  province_id  int unsigned,
  city_id      int unsigned,
  county_id    int unsigned,
  created_time datetime,
  publish_time datetime,
  sync_status  tinyint(1) DEFAULT 0,
  origin       tinyint(1) unsigned DEFAULT 0,
  static_url   varchar(150)
);
INSERT INTO ap_article (id, title, author_id, author_name, channel_id, channel_name, layout, images, labels, views, created_time, publish_time) VALUES
  (1765000000000000101, '新渡轮首航 ⛴', 501, '码头记者', 1, '港口', 3, 'bow.jpg,deck.jpg,stern.jpg', 'ferry', 40, '2024-03-04 16:00:00', '2024-03-05 07:30:00'),
  (1765000000000000201, 'Fog until noon', 502, 'Weather desk', 0, '杂谈', 1, 'fog.jpg', 'fog', 12, '2024-07-01 22:00:00', '2024-07-01 23:45:00');

CREATE TABLE ap_article_config (
  id         bigint unsigned AUTO_INCREMENT PRIMARY KEY,
  article_id bigint unsigned,
  is_comment tinyint(1) unsigned,
  is_forward tinyint(1) unsigned,
  is_down    tinyint(1) unsigned,
  is_delete  tinyint(1) unsigned,
  KEY idx_article_id (article_id)
);
INSERT INTO ap_article_config VALUES
  (1765000000000000102, 1765000000000000101, 1, 1, 0, 0),
  (1765000000000000202, 1765000000000000201, 0, 1, 0, 0);

CREATE TABLE ap_article_content (
  id         bigint unsigned AUTO_INCREMENT PRIMARY KEY,
  article_id bigint unsigned,
  content    longtext,
  KEY idx_article_id (article_id)
);
INSERT INTO ap_article_content VALUES
  (1765000000000000103, 1765000000000000101, '[{"type":"text","value":"清晨七点半启航。🚢"}]'),
  (1765000000000000203, 1765000000000000201, '[{"type":"text","value":"Drive slowly."}]');

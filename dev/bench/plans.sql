-- Rows for the benchmark plans, with the ids from $1 to $2. Each twenty have one of every sort, by id % 20:
--   0 to 9 are published. 0 has a takedown that is due, 1 one to come, 3 is down, 4 is postdated, and 9 comes down with a release.
--   10 and 11 are due, and 12 is a correction that is. 13 and 14 are parked, at the head of the queue, and 15 is to be retried.
--   16 and 17 are scheduled, 18 is in review, and 19 goes out with a release.
-- Each 2,000 ids have a release. The first is due, and the second is published.
SET LOCAL session_replication_role = replica;
CREATE TEMPORARY TABLE made ON COMMIT DROP AS SELECT id, id % 20 AS sort, now() - interval '3 days' + id * interval '1 second' AS at FROM generate_series($1, $2) id;

INSERT INTO presstime.kind (kind, digest, events, keeps_copies) VALUES ('deliver:pages', 'd', '{article.%}', true), ('deliver:hook', 'd', '{%}', false) ON CONFLICT DO NOTHING;
INSERT INTO presstime.kind (kind, digest) VALUES ('deadline:orders', 'd') ON CONFLICT DO NOTHING;
INSERT INTO presstime.deadline (kind, digest, due, next_work_at) VALUES ('deadline:orders', 'd', 1, now() - interval '1 hour') ON CONFLICT DO NOTHING;
INSERT INTO ap_author (id, name, wm_user_id) SELECT 100 + id, 'Desk', 100 + id FROM made WHERE sort = 0;

INSERT INTO wm_news (id, user_id, channel_id, title, content, status, article_id, enable, publish_time)
SELECT id, 1, id / 20 % 10 + 1, 'Title', 'Text', CASE WHEN sort < 10 THEN 9 WHEN sort = 18 THEN 1 ELSE 4 END, CASE WHEN sort < 10 OR sort = 12 THEN id END, (sort <> 3)::integer,
       at + CASE WHEN sort IN (13, 14) THEN '-1 year' WHEN sort IN (4, 16, 17, 19) THEN '1 year' ELSE '0' END::interval FROM made;
INSERT INTO presstime.failure (kind, key, row_version, due_at, attempts, next_attempt_at, last_error, failed_at)
SELECT CASE WHEN sort = 0 THEN 'takedown' ELSE 'publish' END, id, n.xmin, at, 1, CASE WHEN sort = 15 THEN at END, 'refused', at
FROM made JOIN wm_news n USING (id) WHERE sort IN (13, 14, 15) OR id % 200 = 40;
INSERT INTO presstime.takedown (news_id, due_at, article_ids) SELECT id, at + sort * interval '1 year', ARRAY[id] FROM made WHERE sort IN (0, 1);
INSERT INTO presstime.in_review (news_id, due_at) SELECT id, at FROM made WHERE sort = 18;
INSERT INTO presstime.correction (news_id, keep_date) SELECT id, true FROM made WHERE sort = 12;
INSERT INTO presstime.preview_link (news_id, secret, created_by, expires_at, publishes) SELECT id, id::text::bytea, 'editor', at, 0 FROM made WHERE sort = 18;
INSERT INTO presstime.release (id, name, due_at, state, closed_at) OVERRIDING SYSTEM VALUE
SELECT id / 2000 + 1, 'Release', at + id / 2000 * interval '1 year', CASE WHEN id = 2001 THEN 'published' ELSE 'open' END, CASE WHEN id = 2001 THEN now() END
FROM made WHERE id % 2000 = 1;
INSERT INTO presstime.release_member (release_id, news_id, take_down, open) SELECT id / 2000 + 1, id, sort = 9, id / 2000 <> 1 FROM made WHERE sort IN (9, 19);

DELETE FROM made WHERE sort >= 10 AND sort <> 12;
INSERT INTO ap_article (id, title, channel_id, publish_time, static_url) SELECT id, title, channel_id, publish_time, '/' || id FROM made JOIN wm_news USING (id);
INSERT INTO ap_article_config (id, article_id, is_down, is_delete) SELECT id, id, (sort = 3)::integer, 0 FROM made;
INSERT INTO ap_article_content (id, article_id, content) SELECT id, id, 'Text' FROM made;
INSERT INTO presstime.article (article_id, version, first_publish_time, shown, appears_at) SELECT id, 1, at, sort NOT IN (3, 4), CASE WHEN sort = 4 THEN at END FROM made;
INSERT INTO presstime.former_url (article_id, url) SELECT id, '/old' FROM made WHERE sort < 2;
INSERT INTO presstime.copy (kind, article_id, store, paths, unreached) SELECT 'deliver:pages', id, '', '{page}', '{}' FROM made;
INSERT INTO presstime.event (id, type, at, article_id, data) OVERRIDING SYSTEM VALUE
SELECT -id, CASE WHEN sort = 3 THEN 'article.down' ELSE 'article.published' END, at, id, jsonb_build_object('newsId', id::text, 'version', 1) FROM made;
INSERT INTO presstime.delivery (event_id, kind, due_at, next_attempt_at, last_error, removal)
SELECT -id, 'deliver:pages', at, CASE WHEN sort <> 5 THEN at END, CASE WHEN sort IN (5, 6) THEN 'refused' END, sort = 3 FROM made;
INSERT INTO presstime.done (kind, key, due_at, done_at, poller)
SELECT kind, key, at, at, 'bench' FROM made, LATERAL (VALUES ('publish', id), ('deliver:hook', -id)) job (kind, key);
INSERT INTO presstime.tally (kind, done_at, done, max_lateness) SELECT CASE WHEN sort < 5 THEN 'publish' ELSE 'deadline:orders' END, at, 1, '2s' FROM made;

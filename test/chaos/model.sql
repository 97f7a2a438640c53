-- Puts the evidence into the shape that the checks read. Nothing here comes from Presstime's own tables.
SET LOCAL jit = off;

CREATE TEMP TABLE audit AS SELECT *, pg_xact_commit_timestamp(xid::xid) AS committed FROM chaos.audit;
CREATE INDEX ON audit (what, id, seq);
CREATE INDEX ON audit (what, article_id, seq);

-- An order of an editor stands until the next one about the same matter.
CREATE TEMP TABLE edit AS
SELECT *, lead(seq) OVER (PARTITION BY matter, id ORDER BY seq) AS until
FROM (SELECT *, pg_xact_commit_timestamp(xid::xid) AS committed,
             CASE WHEN action IN ('down', 'up') THEN 'enable'
                  WHEN action IN ('set takedown', 'cancel takedown') THEN 'takedown'
                  WHEN action IN ('order', 'bad order', 'extend', 'pay') THEN 'deadline:orders'
                  ELSE 'publish' END AS matter,
             action IN ('approve', 'reschedule', 'revise', 'set takedown', 'order', 'extend') AS wanted,
             action IN ('bad news', 'bad order') AS bad
      FROM chaos.edit) e;
CREATE INDEX ON edit (matter, id, seq);
ANALYZE audit, edit;

-- Each publish, takedown and expiry that no editor made, with the edit that stood at that moment.
CREATE TEMP TABLE deed AS
SELECT m.matter, a.*, e.seq AS edit, e.action, e.wanted, e.due, e.title AS approved_title
FROM audit a
JOIN (VALUES ('article', 'publish'), ('enable', 'takedown'), ('expired', 'deadline:orders')) m (what, matter) USING (what)
LEFT JOIN LATERAL (SELECT * FROM edit WHERE matter = m.matter AND id = a.id AND seq < a.seq ORDER BY seq DESC LIMIT 1) e ON true
WHERE NOT a.by_editor;
CREATE INDEX ON deed (article_id, seq);

-- Each state that an article has had for readers.
CREATE TEMP TABLE version AS
SELECT c.article_id, c.down, c.committed, row_number() OVER (PARTITION BY c.article_id ORDER BY c.seq) AS version,
       CASE WHEN NOT c.down THEN CASE WHEN p.seq IS NULL THEN 'article.up' ELSE 'article.published' END
            WHEN p.seq IS NULL OR NOT c.was_down THEN 'article.down' END AS event
FROM audit c LEFT JOIN audit p ON p.what = 'article' AND p.article_id = c.article_id AND p.xid = c.xid
WHERE c.what = 'config';
CREATE INDEX ON version (article_id, committed);

CREATE TEMP TABLE expected AS
          SELECT format('%s of article %s version %s', event, article_id, version) AS event, committed FROM version WHERE event IS NOT NULL
UNION ALL SELECT format('deadline.orders %s', id), committed FROM audit WHERE what = 'expired'
UNION ALL SELECT format('schedule.%s %s', title, slot), committed FROM audit WHERE what = 'slot';

CREATE TEMP TABLE received AS
SELECT r.*, type,
       CASE split_part(type, '.', 1)
         WHEN 'article'  THEN format('%s of article %s version %s', type, data ->> 'articleId', data ->> 'version')
         WHEN 'deadline' THEN format('%s %s', type, data ->> 'key')
         WHEN 'schedule' THEN format('%s %s', type, (data ->> 'slot')::timestamptz)
         ELSE format('%s %s %s', type, data ->> 'kind', data ->> 'key') END AS event
FROM chaos.request r, jsonb_to_record(r.body) AS b (type text, data jsonb);

CREATE TEMP VIEW page AS SELECT *, substring(path FROM '(\d+)\.html$')::bigint AS article_id FROM chaos.page;
ANALYZE deed, version, expected, received, chaos.page, chaos.sighting, chaos.acknowledged, chaos.run;

CREATE TEMP TABLE work (name, count, required) AS
          (SELECT 'edit: ' || action, count(*), false FROM edit GROUP BY action ORDER BY action)
UNION ALL SELECT 'publishes', count(*), true FROM deed WHERE matter = 'publish'
UNION ALL SELECT 'scheduled takedowns', count(*), true FROM deed WHERE matter = 'takedown'
UNION ALL SELECT 'expired orders', count(*), true FROM audit WHERE what = 'expired'
UNION ALL SELECT 'schedule slots', count(*), true FROM slot_log
UNION ALL SELECT 'page writes seen', count(*), true FROM chaos.sighting
UNION ALL SELECT 'webhook events taken', count(DISTINCT id), true FROM received WHERE status = 204
UNION ALL SELECT 'webhook events repeated', count(*) - count(DISTINCT id), false FROM received WHERE status = 204
UNION ALL SELECT 'webhook events refused', count(DISTINCT id), true FROM received WHERE status = 422
UNION ALL SELECT 'bad rows tried', count(DISTINCT id), true FROM audit WHERE what = 'charged';

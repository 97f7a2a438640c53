-- Publishes one batch. Every lookup here is by key: the settings keep the planner from choosing
-- otherwise on the statistics of tables that have only just filled.
{{- if not .Bare}}
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off; SET LOCAL enable_material = off; SET LOCAL work_mem = '32MB';
{{- end}}

-- MATERIALIZED, or the LIMIT may be applied many times. The body, which is too big to copy from step
-- to step, comes from the update that marks the news.
WITH claimed AS MATERIALIZED (
  SELECT n.id, n.xmin, n.user_id, n.channel_id, n.title, n.type,
         nullif(n.article_id, 0) AS article_id, -- some applications write 0 for none
         n.images, n.labels, n.created_time, n.submited_time, n.publish_time,
         coalesce(n.enable, 1) = 0 AS down
  {{template "batch" .}}
  FOR UPDATE OF n SKIP LOCKED
),

checked AS MATERIALIZED (
  SELECT n.*, CASE WHEN presstime.layout() = 'wm' THEN n.user_id ELSE author.id END AS author_id,
         author.name AS author_name, channel.name AS channel_name, age.too_old,
         {{template "due_at" .}} AS due_at,
         CASE WHEN age.too_old THEN {{quote .TooOld}}
              WHEN presstime.layout() = 'wm' THEN NULL
              WHEN author.id IS NULL THEN format('no author: no row of ap_author has wm_user_id %s', coalesce(n.user_id::text, 'NULL'))
              WHEN channel.id IS NULL THEN format('no channel: no row of %s has id %s',
                                                  (SELECT channel_table FROM presstime.installation), coalesce(n.channel_id::text, 'NULL'))
         END AS problem,
         row_number() OVER () AS place
  FROM claimed n
  LEFT JOIN LATERAL (SELECT id, name FROM presstime.byline WHERE user_id = n.user_id ORDER BY id LIMIT 1) author ON true
  LEFT JOIN LATERAL (SELECT id, name FROM presstime.news_channel WHERE id = n.channel_id LIMIT 1) channel ON true
  CROSS JOIN LATERAL (SELECT {{template "too_old" .}} AS too_old) age
),

refused AS (
  SELECT presstime.fail('publish', id::text, xmin, due_at, problem,
                        CASE WHEN too_old THEN 1 ELSE {{.Retry.MaxAttempts}} END, {{interval .Retry.Backoff}}) AS charged
  FROM checked WHERE problem IS NOT NULL
),

ids AS MATERIALIZED (
  SELECT presstime.new_ids('ap_article', wanted) AS article,
         presstime.new_ids('ap_article_config', wanted) AS config,
         presstime.new_ids('ap_article_content', wanted) AS content
  FROM (SELECT coalesce(max(place), 0)::integer AS wanted FROM checked WHERE problem IS NULL) good
),

ready AS NOT MATERIALIZED (
  SELECT c.*, c.article_id IS NULL AS first,
         coalesce(c.article_id, (SELECT article FROM ids)[c.place]) AS target,
         coalesce(presstime.instant(c.publish_time), now()) AS published_at
  FROM checked c WHERE problem IS NULL
),

again AS MATERIALIZED (
  SELECT * FROM ready WHERE NOT first
),

marked AS (
  UPDATE wm_news n SET status = 9, article_id = ready.target FROM ready WHERE n.id = ready.id
  RETURNING ready.first, ready.place, ready.target, n.content
),

-- A first publish is plain inserts, which cost less than the upserts of a re-publish.
{{- range $first := .FirstAndAgain}}
{{$name := "again"}}{{$rows := "again"}}{{if $first}}{{$name = "first"}}{{$rows = "ready WHERE first"}}{{end}}
article_{{$name}} AS (
  INSERT INTO ap_article (id, title, author_id, author_name, channel_id, channel_name, layout, images, labels,
                          created_time, publish_time, flag, likes, collection, comment, views, sync_status, origin)
  OVERRIDING SYSTEM VALUE
  SELECT target, title, author_id, author_name, channel_id, channel_name, type, images, labels,
         created_time, published_at, 0, 0, 0, 0, 0, 0, 0
  FROM {{$rows}}
  {{- if not $first}}
  ON CONFLICT (id) DO UPDATE SET
    (title, author_id, author_name, channel_id, channel_name, layout, images, labels, created_time, publish_time) =
    -- In the layout wm, an article keeps the names of a user or channel that is gone.
    (excluded.title, excluded.author_id,
     coalesce(excluded.author_name, CASE WHEN presstime.layout() = 'wm' THEN ap_article.author_name END), excluded.channel_id,
     coalesce(excluded.channel_name, CASE WHEN presstime.layout() = 'wm' THEN ap_article.channel_name END),
     excluded.layout, excluded.images, excluded.labels, excluded.created_time, excluded.publish_time)
  {{- end}}
  RETURNING 1
),

config_{{$name}} AS (
  INSERT INTO ap_article_config (id, article_id, is_comment, is_forward, is_delete, is_down) OVERRIDING SYSTEM VALUE
  SELECT (SELECT config FROM ids)[place], target, 1, 1, 0, down::integer FROM {{$rows}}
  {{- if not $first}}
  ON CONFLICT (article_id) DO UPDATE SET is_down = excluded.is_down,
    is_comment = CASE WHEN presstime.layout() = 'wm' THEN ap_article_config.is_comment ELSE 1 END,
    is_forward = CASE WHEN presstime.layout() = 'wm' THEN ap_article_config.is_forward ELSE 1 END,
    is_delete  = CASE WHEN presstime.layout() = 'wm' THEN ap_article_config.is_delete ELSE 0 END
  {{- end}}
  RETURNING 1
),

content_{{$name}} AS (
  INSERT INTO ap_article_content (id, article_id, content) OVERRIDING SYSTEM VALUE
  SELECT (SELECT content FROM ids)[place], target, content FROM marked WHERE first = {{$first}}
  {{- if not $first}}
  ON CONFLICT (article_id) DO UPDATE SET content = excluded.content
  {{- end}}
  RETURNING 1
),
{{- end}}

versioned AS (
  INSERT INTO presstime.article AS a (article_id, version, first_publish_time)
  SELECT target, 2, coalesce((SELECT presstime.instant(publish_time) FROM ap_article WHERE id = target), published_at)
  FROM again
  ON CONFLICT (article_id) DO UPDATE SET version = a.version + 1
  RETURNING article_id, version
),

-- An article that is down is not announced, unless readers could see it until now. Nor is one that stays deleted.
announced AS (
  INSERT INTO presstime.event (type, article_id, data)
  SELECT CASE WHEN down THEN 'article.down' ELSE 'article.published' END, target,
         jsonb_build_object('newsId', id::text, 'articleId', target::text, 'version',
           CASE WHEN first THEN 1
                ELSE ((SELECT jsonb_object_agg(article_id, version) FROM versioned) ->> target::text)::bigint END)
  FROM ready
  WHERE (SELECT presstime.wanted('article.published') OR presstime.wanted('article.down'))
    AND CASE WHEN NOT down THEN (SELECT presstime.wanted('article.published'))
             WHEN NOT first THEN (SELECT presstime.wanted('article.down'))
                                 AND (SELECT is_down = 0 FROM ap_article_config WHERE article_id = target) END
    AND (presstime.layout() <> 'wm' OR first OR (SELECT is_delete <> 0 FROM ap_article_config WHERE article_id = target) IS NOT TRUE)
  RETURNING 1
),

forgiven AS (
  DELETE FROM presstime.failure
  WHERE kind = 'publish' AND key = ANY (ARRAY(SELECT id::text FROM ready))
    AND {{template "any_failed"}}
),

-- Counting the writes makes them happen first, so that done_at is as near the commit as it can be.
written AS MATERIALIZED (
  SELECT clock_timestamp() AS done_at
  FROM (SELECT count(*) FROM (TABLE article_first UNION ALL TABLE config_first UNION ALL TABLE content_first
                    UNION ALL TABLE article_again UNION ALL TABLE config_again UNION ALL TABLE content_again
                    UNION ALL TABLE announced) writes) counted
  WHERE presstime.assert((SELECT count(*) FROM marked) = (SELECT count(*) FROM ready),
                         'a trigger or policy on wm_news kept its status from changing')
),

recorded AS (
  INSERT INTO presstime.done (kind, key, due_at, done_at, poller)
  SELECT 'publish', id::text, due_at, (SELECT done_at FROM written), {{quote .Poller}} FROM ready
  RETURNING extract(epoch FROM done_at - due_at)::real AS lateness
)

SELECT coalesce(last.place, 0) AS claimed,
       coalesce(last.queue_time, '') AS time,
       coalesce(last.id, 0) AS id,
       ARRAY(SELECT lateness FROM recorded) AS lateness,
       (SELECT count(*) FROM refused WHERE charged) AS failed
FROM (SELECT) always
LEFT JOIN (SELECT place, coalesce(publish_time, '-infinity')::text AS queue_time, id
           FROM checked WHERE place = (SELECT count(*) FROM checked)) last ON true

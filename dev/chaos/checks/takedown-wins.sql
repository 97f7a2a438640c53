-- Promise 3: takedowns.
WITH switch AS MATERIALIZED (
  SELECT id, down, committed AS since, lead(committed, 1, 'infinity') OVER (PARTITION BY id ORDER BY seq) AS until
  FROM audit WHERE what = 'enable'
), shown AS MATERIALIZED (
  SELECT a.id, v.down, v.committed AS since,
         lead(v.committed, 1, 'infinity') OVER (PARTITION BY v.article_id ORDER BY v.version) AS until
  FROM version v JOIN article a USING (article_id)
)
SELECT format('news %s was up for readers at %s, while it was taken down', id, greatest(switch.since, shown.since))
FROM switch JOIN shown USING (id)
WHERE switch.down AND NOT shown.down AND switch.since < shown.until AND shown.since < switch.until
UNION ALL
SELECT format('news %s was put back up by no editor', id) FROM deed WHERE matter = 'takedown' AND NOT down
UNION ALL
SELECT format('news %s is up, though the last word of an editor was down', e.id)
FROM edit e JOIN wm_news n USING (id) WHERE e.action = 'down' AND e.until IS NULL AND n.enable <> 0
UNION ALL
-- One that finds its news down already, or the article of a deleted news, leaves no trace, and needs none.
SELECT format('the takedown of news %s, set for %s, never happened', e.id, e.due)
FROM edit e, chaos.run
WHERE e.action = 'set takedown' AND e.until IS NULL AND greatest(e.due, e.committed) <= run.quiet
  AND NOT EXISTS (SELECT FROM switch s WHERE s.id = e.id AND s.down AND s.until > greatest(e.due, e.committed))
  AND NOT EXISTS (SELECT FROM switch s, trouble t -- to a clock that is ahead, its time has come
                  WHERE s.id = e.id AND s.down AND s.until > e.committed AND t.cause = 'jump of the clock'
                    AND t.during && tstzrange(s.since, s.until, '[]') AND upper(t.during) > e.committed)
  AND NOT EXISTS (SELECT FROM shown s JOIN edit deletion USING (id)
                  WHERE s.id = e.id AND s.down AND s.until = 'infinity' AND deletion.action LIKE 'delete %')
UNION ALL
SELECT format('news %s ends with enable %s and is_down %s', n.id, n.enable, c.is_down)
FROM wm_news n JOIN ap_article_config c USING (article_id)
WHERE n.enable = c.is_down AND (n.status = 9 OR n.enable = 0)

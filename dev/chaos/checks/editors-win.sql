-- Promise 3: reschedules, rejections, deletions, cancellations and payments. A new time is held by never-early.
SELECT format('%s %s was done after %s', matter, id, coalesce(action, 'no edit at all')) FROM deed WHERE wanted IS NOT TRUE
UNION ALL
SELECT format('news %s went out as %L, but was approved as %L', id, title, approved_title)
FROM deed WHERE matter = 'publish' AND title <> approved_title
UNION ALL
SELECT format('edit %s was acknowledged, and is gone', seq) FROM chaos.acknowledged a
WHERE NOT EXISTS (SELECT FROM edit e WHERE e.seq = a.seq)
  AND NOT EXISTS (SELECT FROM trouble t WHERE t.cause = 'promotion of a lagging standby' AND t.during @> a.at)

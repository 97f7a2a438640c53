-- Promise 3: reschedules, rejections, cancellations and payments. A new time is held by never-early.
SELECT format('%s %s was done after %s', matter, id, coalesce(action, 'no edit at all')) FROM deed WHERE wanted IS NOT TRUE
UNION ALL
SELECT format('news %s went out as %L, but was approved as %L', id, title, approved_title)
FROM deed WHERE matter = 'publish' AND title <> approved_title
UNION ALL
SELECT format('edit %s was acknowledged, and is gone', seq) FROM (TABLE chaos.acknowledged EXCEPT SELECT seq FROM edit) lost

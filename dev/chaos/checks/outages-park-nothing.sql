SELECT format('a good row was charged an attempt: %s', a.title)
FROM audit a WHERE a.what = 'charged' AND NOT EXISTS (SELECT FROM edit e WHERE e.bad AND e.id = a.id AND e.matter = split_part(a.title, ' ', 1))
UNION ALL
SELECT format('%s %s is parked: %s', j.kind, j.key, j.last_error)
FROM presstime.jobs j
WHERE j.state = 'failed'
  AND (j.kind, j.key) NOT IN (SELECT matter, id::text FROM edit WHERE bad
                              UNION ALL SELECT 'deliver:partner', split_part(id, '_', 2) FROM received WHERE status = 422)

-- No job is done under a definition that is not in force. One that was claimed before a change may still finish.
SELECT format('a job of %s was done at %s by %s under edition %s, which was not in force when it was claimed: %s', kind, done, client, edition, key)
FROM marked_job j WHERE NOT EXISTS (SELECT FROM in_force f WHERE f.kind = j.kind AND f.edition = j.edition AND f.during && j.claimed)
UNION ALL
-- The rest holds that what was in force had the right to be. Anyone may add a sink.
SELECT format('%s changed %s at %s, and was not the leader', client, kind, committed)
FROM change c
WHERE client <> 'once' AND NOT (action = 'add' AND kind LIKE 'deliver:%')
  AND NOT EXISTS (SELECT FROM term t WHERE t.client = c.client AND t.during && tstzrange(least(c.began, c.committed), c.committed, '[]'))
UNION ALL
-- To a clock that has just jumped, every heartbeat is old.
SELECT format('once changed %s at %s, beside a live replica', kind, committed)
FROM change c LEFT JOIN file f ON f.client = c.client AND f.given @> c.committed, tstzrange(coalesce(f.began, c.committed), c.committed, '[]') since, live
WHERE c.client = 'once' AND NOT (action = 'add' AND kind LIKE 'deliver:%') AND live.during @> since
  AND NOT EXISTS (SELECT FROM trouble WHERE cause = 'jump of the clock' AND during && since)
UNION ALL
SELECT format('%s put edition %s of %s in force at %s, and had never been given it', client, edition, kind, committed)
FROM change c WHERE edition IS NOT NULL AND NOT EXISTS (SELECT FROM file f WHERE f.client = c.client AND f.edition = c.edition AND f.began < c.committed)
UNION ALL
SELECT format('%s brought back edition %s of %s at %s, and had not read it since it was replaced at %s', client, edition, kind, committed, replaced)
FROM comeback c
WHERE NOT EXISTS (SELECT FROM file f WHERE f.client = c.client AND f.edition = c.edition AND f.ended > c.replaced AND f.began < c.committed)

-- Promise 4. Bad rows, refused events and a dead destination are there from start to end. The checks
-- of the webhook and the pages show that those were served all the same.
SELECT format('%s %s, due at %s, was never done', e.matter, e.id, coalesce(e.due, e.committed))
FROM edit e, chaos.run
WHERE e.wanted AND e.matter <> 'takedown' AND e.until IS NULL AND greatest(e.due, e.committed) <= run.quiet
  AND NOT EXISTS (SELECT FROM deed d WHERE d.edit = e.seq)

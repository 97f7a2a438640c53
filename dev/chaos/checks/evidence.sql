-- The other checks would pass a run in which nothing happened, or nothing was timed.
SELECT format('%s: %s, where it takes %s to prove anything', name, count, required) FROM work WHERE count < required
UNION ALL
SELECT format('record %s has no commit time', seq)
FROM (SELECT seq, committed FROM audit UNION ALL SELECT seq, committed FROM edit) r WHERE committed IS NULL

-- The other checks would pass a run in which nothing happened, or nothing was timed.
SELECT format('the run has no %s, so it proves too little', name) FROM work WHERE required AND count = 0
UNION ALL
SELECT format('record %s has no commit time', seq)
FROM (SELECT seq, committed FROM audit UNION ALL SELECT seq, committed FROM edit) r WHERE committed IS NULL

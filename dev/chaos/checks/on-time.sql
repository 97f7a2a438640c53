-- No job is over a second late while at most one replica is at fault. model/4-lateness.sql has what excuses a wait.
SELECT format('%s %s waited %s from %s, and was done by %s; at fault: %s', matter, key, until - since, since, client, coalesce(faults, 'no replica'))
FROM wait WHERE until - since > interval '1 second' ORDER BY since

-- Each window starts where the one before it ended, from the start of the run to its end, so no slot runs twice.
-- Only a reset of a schedule that is ahead of the clock has it start again, from the time of the reset.
SELECT format('the window of slot %s of %s starts at %s, but the one before ended at %s', slot, schedule, previous_slot, slot_before)
FROM slot s
WHERE previous_slot <> slot_before AND NOT EXISTS (
  SELECT FROM chaos.reset r
  WHERE r.schedule = s.schedule AND s.committed_before < r.ended AND s.committed > r.began
    AND s.slot_before > r.began AND s.previous_slot BETWEEN r.began - s.period AND r.ended)
UNION ALL
SELECT format('the window of slot %s of %s starts at %s', slot, schedule, previous_slot)
FROM slot WHERE slot <= previous_slot OR (schedule = 'every' AND slot - previous_slot <> period)
UNION ALL
SELECT format('the windows of %s reach only from %s to %s', schedule, min(previous_slot), max(slot) FILTER (WHERE is_last))
FROM unnest('{every,latest}'::text[]) schedule LEFT JOIN slot USING (schedule), chaos.run
GROUP BY schedule, began, quiet HAVING (min(previous_slot) <= began AND max(slot) FILTER (WHERE is_last) > quiet - interval '2 seconds') IS NOT TRUE
UNION ALL
SELECT format('at %s, %s stood still until %s, and last_error was %L', began, schedule, last_slot, last_error)
FROM (SELECT *, lag(last_slot) OVER (PARTITION BY schedule ORDER BY began) AS reset_already FROM chaos.reset) r
WHERE last_slot > ended + interval '2 seconds' AND last_slot IS DISTINCT FROM reset_already AND (last_error LIKE '%poller reset%') IS NOT TRUE
  -- last_error has room for one cause, and a leader that lacks the definition in force comes first.
  AND NOT EXISTS (SELECT FROM term t JOIN file f USING (client) JOIN in_force k ON k.edition <> f.edition
                  WHERE r.last_error LIKE '%no poller at work has the definition in force%' AND k.kind = 'schedule:' || r.schedule
                    AND t.during @> r.began AND k.during @> r.began AND f.given @> r.began)

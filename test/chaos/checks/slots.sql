-- Each window starts where the one before it ended, from the start of the run to its end.
SELECT format('slot %s of %s ran %s times', slot, schedule, count(*)) FROM slot_log GROUP BY schedule, slot HAVING count(*) > 1
UNION ALL
SELECT format('the window of slot %s of %s starts at %s, but the one before ended at %s', slot, schedule, previous_slot, before)
FROM (SELECT *, lag(slot) OVER (PARTITION BY schedule ORDER BY slot) AS before FROM slot_log) s
WHERE previous_slot <> before OR (schedule = 'every' AND slot - before <> '1 second')
UNION ALL
SELECT format('the windows of %s reach only from %s to %s', schedule, min(previous_slot), max(slot))
FROM unnest('{every,latest}'::text[]) schedule LEFT JOIN slot_log USING (schedule), chaos.run
GROUP BY schedule, began, quiet HAVING (min(previous_slot) <= began AND max(slot) > quiet - interval '2 seconds') IS NOT TRUE

-- What a clock that was ahead leaves behind, and only an operator may undo.

-- A constant with no name would be printed otherwise after a dump and restore, and the view would count as changed.
CREATE OR REPLACE VIEW presstime.clock_faults AS
SELECT kind, format('the database''s clock has gone back, and %s up to %s have been dealt with already, so none comes until then; to %s, run `poller reset %s`',
                    what, to_char(until AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), remedy, kind) AS fault
FROM (SELECT kind, previous_slot AS until, 'the slots' AS what, 'run them again' AS remedy FROM presstime.schedule
      UNION ALL
      SELECT kind, notified_until, 'the reminders' AS what, 'look at them again' AS remedy FROM presstime.deadline) reached
WHERE until > clock_timestamp() + interval '1 second';
GRANT SELECT ON presstime.clock_faults TO PUBLIC;
COMMENT ON VIEW presstime.clock_faults IS 'The schedules and reminders that have moved on to a time which has not come.';

-- An id names one event for good, at every receiver. A standby that lagged gives out the numbers of lost events again.
SELECT format('%s was the id of %s events: %s', id, count(*), string_agg(event::text, ' and '))
FROM (SELECT DISTINCT id, body #- '{data,title}' AS event FROM chaos.request) r -- a title may be corrected or withdrawn between attempts
GROUP BY id HAVING count(*) > 1

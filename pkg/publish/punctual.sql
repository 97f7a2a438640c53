-- Has anything fallen due in the last two seconds, and when is the next article due?
SELECT coalesce((SELECT queue_time::text FROM presstime.due_news
                 WHERE retry_at IS NULL AND queue_time > presstime.stored(now() - interval '2 seconds', queue_time)
                 ORDER BY due_news.queue_time, id LIMIT 1), '') AS due_time,
       coalesce(upcoming.queue_time, '') AS next_time,
       (SELECT min(next_attempt_at) FROM presstime.due_retries('publish')) IS NOT NULL AS retry_due,
       CASE WHEN upcoming.due_at < now() + interval '1 minute' THEN presstime.has_app_triggers() END IS NOT FALSE AS may_have_triggers,
       extract(epoch FROM least(upcoming.due_at, now() + interval '1 day') - clock_timestamp()) AS next_in -- last, to be nearest to the reply
FROM (SELECT) always LEFT JOIN presstime.next_news() upcoming ON true

-- All that an idle poll costs.
SELECT (SELECT due_at FROM presstime.due_takedowns WHERE retry_at IS NULL ORDER BY due_at LIMIT 1) IS NOT NULL AS due,
       ARRAY(SELECT key FROM presstime.due_retries('takedown') ORDER BY next_attempt_at LIMIT $1) AS retries,
       (SELECT extract(epoch FROM due_at - clock_timestamp()) FROM presstime.next_takedown() WHERE due_at < now() + interval '1 minute') AS next_in

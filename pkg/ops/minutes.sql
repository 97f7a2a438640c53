-- The last hour, a minute to a row, of which the first and the last are parts. Each is summed apart, which needs no sort of the hour's rows.
SELECT minute AS start, coalesce(sum(t.done), 0) AS done, coalesce(extract(epoch FROM max(t.worst)), 0) AS worst
FROM generate_series(date_trunc('minute', now()) - interval '1 hour', now(), interval '1 minute') minute
     LEFT JOIN presstime.kind k ON true,
     LATERAL (SELECT sum(done) AS done, greatest(max(max_lateness), '0') AS worst FROM presstime.tally
              WHERE kind = k.kind AND done_at >= greatest(minute, now() - interval '1 hour') AND done_at < minute + interval '1 minute') t
GROUP BY minute ORDER BY minute

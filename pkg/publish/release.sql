-- All that an idle poll costs.
WITH due AS MATERIALIZED (SELECT id, retry_at FROM presstime.due_releases)
SELECT EXISTS (SELECT FROM due WHERE retry_at IS NULL) AS due,
       ARRAY(SELECT id::text FROM due WHERE retry_at <= now() ORDER BY retry_at LIMIT $1) AS retries,
       (SELECT min(due_at) <= now() FROM presstime.in_review WHERE NOT noticed) IS TRUE AS missed,
       (SELECT min(appears_at) <= now() FROM presstime.article) IS TRUE AS appeared,
       extract(epoch FROM least((SELECT due_at FROM presstime.next_release()),
                                (SELECT min(retry_at) FROM due WHERE retry_at > now()),
                                now() + interval '1 minute') - clock_timestamp()) AS next_in

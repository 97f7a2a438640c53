-- What a pass would do now.
SELECT count(*) FILTER (WHERE problem IS NULL) AS ready,
       count(*) FILTER (WHERE problem IS NOT NULL AND NOT too_old) AS incomplete,
       count(*) FILTER (WHERE too_old) AS too_old,
       count(*) FILTER (WHERE problem IS NULL AND age_from < now() - interval '1 day') AS over_a_day,
       min(age_from) FILTER (WHERE problem IS NULL AND isfinite(age_from)) AS oldest,
       now() AS now,
       presstime.is_paused('publish') AS paused
FROM (SELECT array_agg(id::bigint) AS ids FROM presstime.due_news WHERE coalesce(retry_at, now()) <= now()) due,
     presstime.check_news(due.ids, nullif({{interval .MaxAge}}, '0'), NULL)

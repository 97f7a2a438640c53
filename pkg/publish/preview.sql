-- What a pass would do now.
SELECT count(*) FILTER (WHERE NOT too_old AND NOT incomplete) AS ready,
       count(*) FILTER (WHERE NOT too_old AND incomplete) AS incomplete,
       count(*) FILTER (WHERE too_old) AS too_old,
       count(*) FILTER (WHERE NOT too_old AND NOT incomplete AND since < now() - interval '1 day') AS over_a_day,
       min(since) FILTER (WHERE NOT too_old AND NOT incomplete AND isfinite(since)) AS oldest,
       now() AS now,
       presstime.paused('publish') AS paused
FROM (SELECT {{template "since"}} AS since,
             {{template "too_old" .}} AS too_old,
             {{template "incomplete"}} AS incomplete
      FROM wm_news n
      WHERE {{template "claimable" .}}) due

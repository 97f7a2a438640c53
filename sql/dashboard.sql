-- Is everything on time? Paste this into psql or a Grafana table panel.
-- It needs no running poller, and says so when there is none.
SELECT d.kind,
       d.health,
       d.conditions,
       d.scheduled,
       d.due,
       d.due_at_least,
       d.running,
       d.retrying,
       d.failed,
       d.missed,
       round(d.oldest_overdue_seconds::numeric, 1) AS oldest_overdue_seconds,
       d.done_last_hour,
       round(d.p99_lateness_seconds::numeric, 3)   AS p99_lateness_seconds,
       p.at_work,
       d.last_error
FROM presstime.dashboard d,
     (SELECT string_agg(id || ' (' || role || ')', ', ' ORDER BY id) AS at_work
      FROM presstime.pollers WHERE role <> 'standby') p
ORDER BY d.kind <> 'publish', d.kind;

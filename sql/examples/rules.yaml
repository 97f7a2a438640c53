# Four timed jobs of a back end. tables.sql has their tables and indexes.

deadlines:
  # A demand that is open (2) or taken (4) times out (6) when its day ends. ddl is typed text.
  demand-timeout:
    table: demand_info
    key: demand_id
    where: status IN (2, 4)
    due: ddl
    set: status = 6
    then: INSERT INTO log_info (demand_id, commit) SELECT demand_id, '需求已超时' FROM expired

  # An order confirms itself a day after it was signed for.
  order-auto-confirm:
    table: orders
    key: id
    where: status = 'signed'
    due: signed_at
    after: 24h
    set: status = 'confirmed'

  # A homework closes at its deadline.
  homework-close:
    table: homework
    key: id
    where: status = 'open'
    due: deadline
    set: status = 'closed'

schedules:
  # Each Monday morning every user gets a report of last week's visitors, even if there were none.
  # docs/sinks.md has the sink that mails it.
  weekly-visitors:
    cron: "0 9 * * MON"
    timezone: Asia/Shanghai
    missed: once
    sql: |
      WITH report AS (
        INSERT INTO visitor_report (user_id, week_ending, visits)
        SELECT u.id, presstime.slot(), count(v.user_id)
        FROM app_user u
        LEFT JOIN visit v ON v.user_id = u.id
          AND v.visited_at >= presstime.previous_slot() AND v.visited_at < presstime.slot()
        GROUP BY u.id
        RETURNING user_id, visits
      )
      SELECT presstime.emit('report.weekly', jsonb_build_object('email', u.email, 'name', u.name, 'visits', r.visits))
      FROM report r JOIN app_user u ON u.id = r.user_id
      WHERE u.email IS NOT NULL

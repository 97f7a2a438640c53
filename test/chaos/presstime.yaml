sinks:
  site:    {type: pages, dir: "${CHAOS_PAGES}", base_url: "https://news.example.com"}
  partner: {type: webhook, url: "${CHAOS_PARTNER}", secret: "${CHAOS_SECRET}"}
  dead:    {type: webhook, url: "${CHAOS_DEAD}", secret: "${CHAOS_SECRET}", events: ["article.*"]}

deadlines:
  orders:
    table: orders
    where: status = 'open'
    due: due
    set: status = 'expired'
    then: INSERT INTO order_log SELECT id FROM expired

schedules:
  every:
    cron: "* * * * * *"
    missed: all
    timeout: 20s
    sql: INSERT INTO slot_log VALUES ('every', presstime.slot(), presstime.previous_slot())
  latest:
    cron: "*/2 * * * * *"
    missed: once
    timeout: 20s
    sql: INSERT INTO slot_log VALUES ('latest', presstime.slot(), presstime.previous_slot())

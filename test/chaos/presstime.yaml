# Each reload fills in the next edition, which changes a rule, a schedule and a sink.
sinks:
  site:    {type: pages, dir: "${CHAOS_PAGES}", base_url: "https://news.example.com"}
  partner: {type: webhook, url: "${CHAOS_HOOKS}/partner", secret: "${CHAOS_SECRET}", events: ["*", "release.*"], headers: {Edition: "EDITION"}}
  wire:    {type: webhook, url: "${CHAOS_HOOKS}/wire", secret: "${CHAOS_SECRET}", events: ["wire.*"]}
  dead:    {type: webhook, url: "${CHAOS_HOOKS}/dead", secret: "${CHAOS_SECRET}", events: ["article.*"]}

deadlines:
  orders:
    table: orders
    where: status = 'open'
    due: due
    set: status = 'expired'
    then: INSERT INTO order_log SELECT id FROM expired
  bookings:
    table: bookings
    where: NOT cancelled
    due: due
    notify: true
    then: INSERT INTO reminder_log SELECT id, due, EDITION FROM expired
  sessions:
    table: sessions
    due: due
    delete: true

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
    sql: INSERT INTO slot_log VALUES ('latest', presstime.slot(), presstime.previous_slot(), EDITION)

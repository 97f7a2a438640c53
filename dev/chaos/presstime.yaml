# Each edition changes a rule, a schedule and a sink, so that their jobs show which did them, and renames another sink.
sinks:
  site: {type: pages, dir: "${CHAOS_PAGES}", base_url: "https://news.example.com"}
  partner:
    type: webhook
    url: HOOKS/partner/EDITION
    secret: ${CHAOS_SECRET}
    events: ["*", "release.*"]
    headers: {Poller-Token: "${CHAOS_POLLER}"} # it names the sender; a token is no part of a definition
  wire: {type: webhook, url: "HOOKS/wire", secret: "${CHAOS_SECRET}", events: ["wire.*"]}
  dead-EDITION: {type: webhook, url: "HOOKS/dead", secret: "${CHAOS_SECRET}", events: ["article.*"], RENAMED_FROM}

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

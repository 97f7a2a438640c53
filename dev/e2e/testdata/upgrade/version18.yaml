sinks:
  site: {type: pages, dir: "${SITE}/pages", template: "${SITE}/page.html", base_url: "https://news.example.com"}
  partner: {type: webhook, url: "${PARTNER}", secret: whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0}
schedules:
  yearly: {cron: "@yearly", missed: all, sql: "INSERT INTO tick VALUES (presstime.slot())"}
  report: {cron: "@yearly", missed: skip, grace: 1s, sql: "INSERT INTO report VALUES (presstime.slot())"}
deadlines:
  offers: {table: offer, where: "state = 'open'", due: ends, set: "state = 'over'", then: "INSERT INTO expiry SELECT id FROM expired"}
  remind: {table: booking, due: starts, notify: true, max_age: 876000h, then: "INSERT INTO reminder SELECT id FROM expired"}
  purge: {table: session, due: ends, delete: true}

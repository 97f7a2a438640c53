#!/bin/sh
# Makes the dumps in this folder, by having the released pollers do some work of each kind and leave more undone.
# The tests need only the dumps. Run this to add a case, as a user other than root, with the git history, Go,
# Python, libfaketime, and PostgreSQL 15 on the PATH. POLLERS may name a folder that has poller-11 and poller-18.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'kill $partner; pg_ctl -s -D "$work/data" -m immediate stop; rm -rf "$work" "$SITE"' EXIT

pollers=${POLLERS:-$work}
for release in 11:e8fcf6f 18:d1072d3; do
  version=${release%:*}
  mkdir "$work/$version"
  git -C "$(git -C "$here" rev-parse --show-toplevel)" archive "${release#*:}" | tar -x -C "$work/$version"
  [ -x "$pollers/poller-$version" ] || go -C "$work/$version" build -o "$pollers/poller-$version" ./cmd/poller
done

# The tests put a folder of their own in place of this path.
export SITE=/tmp/presstime-upgrade PARTNER=http://127.0.0.1:54380/hook
export PGHOST=127.0.0.1 PGPORT=54381 PGUSER=postgres PRESSTIME_MAX_ATTEMPTS=1 PRESSTIME_MAX_AGE=48h

python3 - <<'PYTHON' &
import http.server, json, time

class Partner(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        news = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["data"].get("newsId")
        if news == "16":
            time.sleep(60)
        self.send_response({"9": 400, "15": 503}.get(news, 200))
        self.end_headers()

http.server.ThreadingHTTPServer(("127.0.0.1", 54380), Partner).serve_forever()
PYTHON
partner=$!

# The server's clock is set back, so that what is due in a dump is due on any day that the tests run.
initdb -U postgres -A trust -E UTF8 --locale=C "$work/data" >/dev/null
LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketime.so.1) FAKETIME=-$(($(date +%s) - $(date -d '2025-06-02 03:00Z' +%s))) DONT_FAKE_MONOTONIC=1 \
  pg_ctl -s -D "$work/data" -l "$work/log" -o "-c listen_addresses=$PGHOST -c unix_socket_directories= -c fsync=off" start

sql() { psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --tuples-only --no-align "$@"; }
poller() { "$pollers/poller-$version" "$@"; }
once() { poller once --id=old || echo "Some jobs failed, as some are meant to."; }

approve() { # ID TITLE [TIME] [USER]
  sql -c "INSERT INTO wm_news (id, user_id, channel_id, type, status, title, content, publish_time) VALUES ($1, ${4:-1}, 1, 0, 4, '$2', '[]', '${3:-now}')"
}

begin() { # NAME VERSION FLAG...
  export PGDATABASE=$1 PRESSTIME_CONFIG=$here/version$2.yaml PRESSTIME_DATABASE_URL="postgres://postgres@$PGHOST:$PGPORT/$1?sslmode=disable"
  version=$2
  shift 2
  createdb
  poller migrate "$@"
  sql -f "$work/$version/sql/grants.sql"
}

# INSERTs, and none of psql's own commands, let any client restore it.
dump() { pg_dump --no-owner --rows-per-insert=100 | grep -v '^\\' | gzip -9n >"$here/$PGDATABASE.sql.gz"; }

for version in 11 18; do
  begin "version$version" "$version" --timezone=Asia/Shanghai
  rm -rf "$SITE" && mkdir -p "$SITE/pages"
  echo -n '{{.Title}}{{if eq .Title "Refused"}}{{index .Labels 9}}{{end}}' >"$SITE/page.html"

  # No key of expiry, reminder, tick or report is unique, so work that is done twice shows as two rows.
  sql <<'SQL'
CREATE TABLE offer (id int PRIMARY KEY, ends timestamptz, state text DEFAULT 'open');
CREATE TABLE booking (id int PRIMARY KEY, starts timestamptz);
CREATE TABLE session (id int PRIMARY KEY, ends timestamptz);
CREATE TABLE expiry (offer_id int CONSTRAINT obstacle CHECK (offer_id <> 2));
CREATE TABLE reminder (booking_id int);
CREATE TABLE tick (slot timestamptz CONSTRAINT obstacle CHECK (slot <> '2024-01-01 00:00+08'));
CREATE TABLE report (slot timestamptz);
GRANT SELECT, UPDATE, DELETE ON offer, booking, session TO presstime_poller;
GRANT INSERT ON expiry, reminder, tick, report TO presstime_poller;
INSERT INTO ap_author (name, wm_user_id) VALUES ('City desk', 1);
INSERT INTO ap_channel (id, name) VALUES (1, 'City');
ALTER TABLE wm_news ADD CONSTRAINT obstacle CHECK (id <> 6 OR enable = 1);
INSERT INTO offer (id, ends) VALUES (1, now()), (2, now()), (4, '2100-01-01');
SQL

  # Done, parked and scheduled.
  for id in 1 2 3 4; do approve $id "Out $id"; done
  approve 5 'Down already'
  approve 6 'Down parked'
  approve 7 'Down due'
  approve 8 'Down later'
  approve 9 Refused
  approve 10 'No author' now 2
  approve 11 Later 2100-01-01
  for id in 12 13 14; do approve $id "Too old $id" 2025-01-01; done
  if [ "$version" = 18 ]; then
    approve 21 First
    approve 22 Hidden
    approve 23 'Member later' 2100-01-01
    approve 24 'Member too old' 2100-01-01
    sql <<'SQL'
INSERT INTO booking VALUES (1, now()), (3, '2100-01-01');
INSERT INTO session VALUES (1, now()), (3, '2100-01-01');
SELECT presstime.create_release('Later', '2100-01-01', '{23}'), presstime.create_release('Too old', '2025-01-01', '{24}');
UPDATE presstime.release SET set_at = due_at WHERE name = 'Too old';
SQL
  fi
  once
  sql <<'SQL'
SELECT presstime.schedule_takedown(5, now()), presstime.schedule_takedown(6, now()), presstime.schedule_takedown(8, '2100-01-01');
UPDATE presstime.schedule SET previous_slot = '2022-01-01 00:00+08', next_slot = '2023-01-01 00:00+08' WHERE name = 'yearly';
UPDATE wm_news SET title = 'Second', status = 4 WHERE title = 'First';
SQL
  once

  # A delivery that waits for a retry, and one that is leased when its poller is killed.
  poller pause deliver:site
  approve 15 Undelivered
  once
  poller pause deliver:partner
  approve 16 'In flight'
  once
  poller resume deliver:partner
  sql -c "UPDATE presstime.delivery SET next_attempt_at = now() + '1 minute' WHERE last_error LIKE '%503%'"
  "$pollers/poller-$version" run --id=old --listen=127.0.0.1:54382 &
  for _ in $(seq 100); do
    [ "$(sql -c "SELECT count(*) FROM presstime.delivery, presstime.heartbeat WHERE lease IS NOT NULL AND last_error IS NULL")" = 0 ] || break
    sleep 0.2
  done
  kill -9 $!
  poller resume deliver:site

  # Due, and with publishing and takedowns paused.
  poller pause publish
  poller pause takedown
  approve 17 Due
  sql -c "SELECT presstime.schedule_takedown(7, now()), presstime.trigger('report'); INSERT INTO offer (id, ends) VALUES (3, now())"
  if [ "$version" = 18 ]; then
    approve 25 'Member due' 2100-01-01
    sql <<'SQL'
INSERT INTO booking VALUES (2, now());
INSERT INTO session VALUES (2, now());
SELECT presstime.create_release('Due', now(), '{25}');
UPDATE wm_news SET title = 'Third', status = 4 WHERE id = 21;
UPDATE ap_article_config SET is_down = 1 WHERE article_id = (SELECT article_id FROM wm_news WHERE id = 22);
INSERT INTO presstime.preview_link (news_id, secret, created_by, expires_at, publishes) VALUES (11, 's', 'city-desk', '2100-01-01', 0);
SQL
  fi
  dump
  sql -c 'SELECT kind, key, state, last_error FROM presstime.jobs ORDER BY kind, key'
done

begin version18-no-articles 18 --no-articles --timezone=Asia/Shanghai
dump

package e2e

import (
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// sessionRules leave all that they can on their session, whether they succeed or fail. Each run notes what it found there.
const sessionRules = `
deadlines:
  in-then:
    table: task
    where: kind = 'then'
    due: due
    set: due = NULL
    then: INSERT INTO found SELECT session_changes(); CALL change_session()
  in-where:
    table: task
    where: kind = 'where' AND set_config('work_mem', '77MB', false) <> '' AND pg_try_advisory_lock(7)
    due: due
    set: due = NULL
  in-set:
    table: task
    where: kind = 'set'
    due: due
    set: due = NULL, kind = change_session_too()
  failing:
    table: task
    where: kind = 'failing'
    due: due
    set: due = NULL
    then: CALL change_session(); SELECT 1 / (random() * 0)
schedules:
  succeeding: {cron: "@every 1s", sql: "INSERT INTO found SELECT session_changes(); CALL change_session()"}
  failing: {cron: "@every 1s", sql: "CALL change_session(); SELECT 1 / (random() * 0)"}
  slow: {cron: "@every 1s", timeout: 200ms, sql: "CALL change_session(); SELECT pg_sleep(9)"}
  read-only: {cron: "@every 1s", sql: "SET TRANSACTION READ ONLY; SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY"}
  writing: {cron: "@every 1s", sql: "SET TRANSACTION READ ONLY; DELETE FROM found"}
  as-reporter: {cron: "@every 1s", sql: "SET ROLE REPORTER; INSERT INTO reports.signed SELECT current_user"}
`

func newSessionChangers(t *testing.T) *installation {
	role := pgtest.UniqueName()
	in := newExamples(t, strings.ReplaceAll(sessionRules, "REPORTER", role))
	in.exec(strings.ReplaceAll(`
		CREATE ROLE REPORTER; CREATE SCHEMA reports AUTHORIZATION REPORTER;
		CREATE TABLE reports.signed (who name); GRANT INSERT ON reports.signed TO REPORTER;
		CREATE TABLE task (id serial PRIMARY KEY, kind text, due timestamptz); CREATE TABLE found (leftover text);
		INSERT INTO task (kind, due) SELECT kind, now() + i * interval '1 second' FROM unnest('{then,where,set,failing}'::text[]) kind, generate_series(0, 2) i;
		INSERT INTO presstime.kind (kind, events, digest) VALUES ('deliver:elsewhere', '{schedule.succeeding}', '');

		CREATE PROCEDURE change_session() LANGUAGE plpgsql AS $$ BEGIN
		  SET search_path = reports; SET app.tenant = '7'; SET work_mem = '77MB'; SET DateStyle = 'German'; SET session_replication_role = replica;
		  CREATE TEMP TABLE wm_news (id int);
		  PERFORM pg_advisory_lock_shared(8);
		  LISTEN leftover; PREPARE leftover AS SELECT 1; EXECUTE 'DECLARE leftover CURSOR WITH HOLD FOR SELECT 1';
		  SET ROLE REPORTER;
		END $$;
		CREATE FUNCTION change_session_too() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
		  PERFORM set_config('search_path', 'reports', false), set_config('role', 'REPORTER', false); RETURN 'done'; END $$;
		CREATE FUNCTION session_changes() RETURNS text LANGUAGE sql AS $$ SELECT concat_ws(' ',
		  substring(current_setting('search_path') FROM 'reports'), nullif(current_setting('app.tenant', true), ''),
		  nullif(current_setting('work_mem'), '4MB'), nullif(current_setting('session_replication_role'), 'origin'),
		  nullif(current_user, session_user), (SELECT min(relname) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
		  (SELECT min(objid::text) FROM pg_locks WHERE locktype = 'advisory' AND objid IN (7, 8) AND pid = pg_backend_pid()),
		  (SELECT min(name) FROM pg_listening_channels() name), (SELECT min(name) FROM pg_prepared_statements WHERE name NOT LIKE 'presstime%'),
		  (SELECT min(name) FROM pg_cursors WHERE is_holdable)) $$`, "REPORTER", role))
	return in
}

// awaitSessionChangers expects all work to go on beside the rules, and no run to have found anything.
func (in *installation) awaitSessionChangers(poller replica) {
	in.await("9", `SELECT count(*) FROM presstime.history WHERE kind LIKE 'deadline:in-%'`)
	in.await("3", `SELECT count(*) FROM presstime.jobs WHERE kind = 'deadline:failing' AND last_error LIKE 'division by zero%'`)
	in.await("3", `SELECT count(*) FROM (SELECT FROM presstime.history WHERE kind LIKE 'schedule:%' GROUP BY kind HAVING count(*) > 2) run`)
	in.approve(3, 0)
	in.awaitPublished()
	must(in.t, poller.Stop())

	in.wantRuleValue("", `SELECT string_agg(DISTINCT leftover, '') FROM found`)
	in.wantRuleValue("cannot execute DELETE in a read-only transaction (SQLSTATE 25000), division by zero (SQLSTATE 22012), its sql took longer than the timeout of 200ms",
		`SELECT string_agg(DISTINCT last_error, ', ') FROM presstime.jobs`)
	in.wantRuleValue("true", `SELECT bool_and(who <> session_user) FROM reports.signed`)
	in.wantRuleValue("true", `SELECT (SELECT count(*) FROM presstime.delivery) = count(*) FROM presstime.history WHERE kind = 'schedule:succeeding'`)
}

func TestNothingThatConfiguredSQLDoesToItsSessionOutlivesIt(t *testing.T) {
	t.Parallel()
	in := newSessionChangers(t)
	in.awaitSessionChangers(in.startReplica("a", "--max-connections=7")) // one for all rules, and one for all schedules
}

func TestCETHasSummerTimeWhereverItIsWritten(t *testing.T) {
	t.Parallel()
	in := newExamples(t, "deadlines:\n  close: {table: task, due: due, set: due = NULL, timezone: CET}\n")
	in.exec(`CREATE TABLE task (id int PRIMARY KEY, due timestamp); INSERT INTO task VALUES (1, '2020-07-01 12:00')`)
	in.poller("migrate", "--timezone=CET")
	in.poller("once", "--timezone=CET")
	in.wantRuleValue("true", `SELECT due_at = '2020-07-01 10:00Z' AND due_at = presstime.instant(timestamp '2020-07-01 12:00') FROM presstime.history`)
}

package test

import (
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

// litterRules leave all that they can on their session, whether they succeed or fail. Each run notes what it found there.
const litterRules = `
deadlines:
  in-then:
    table: task
    where: kind = 'then'
    due: due
    set: due = NULL
    then: INSERT INTO found SELECT litter(); CALL leave_litter()
  in-where:
    table: task
    where: kind = 'where' AND set_config('work_mem', '77MB', false) <> '' AND pg_try_advisory_lock(7)
    due: due
    set: due = NULL
  failing:
    table: task
    where: kind = 'failing'
    due: due
    set: due = NULL
    then: CALL leave_litter(); SELECT 1 / (random() * 0)
schedules:
  succeeding: {cron: "@every 1s", sql: "INSERT INTO found SELECT litter(); CALL leave_litter()"}
  failing: {cron: "@every 1s", sql: "CALL leave_litter(); SELECT 1 / (random() * 0)"}
  slow: {cron: "@every 1s", timeout: 200ms, sql: "CALL leave_litter(); SELECT pg_sleep(9)"}
  read-only: {cron: "@every 1s", sql: "SET TRANSACTION READ ONLY; SELECT 1"}
  as-reporter: {cron: "@every 1s", sql: "SET ROLE REPORTER; INSERT INTO reports.signed SELECT current_user"}
`

func newLitterers(t *testing.T) *installation {
	role := dbtest.UniqueName()
	in := newExamples(t, strings.ReplaceAll(litterRules, "REPORTER", role))
	in.exec(strings.ReplaceAll(`
		CREATE ROLE REPORTER; CREATE SCHEMA reports AUTHORIZATION REPORTER;
		CREATE TABLE reports.signed (who name); GRANT INSERT ON reports.signed TO REPORTER;
		CREATE TABLE task (id serial PRIMARY KEY, kind text, due timestamptz); CREATE TABLE found (litter text);
		INSERT INTO task (kind, due) SELECT kind, now() + i * interval '1 second' FROM unnest('{then,where,failing}'::text[]) kind, generate_series(0, 2) i;
		INSERT INTO presstime.kind (kind, events) VALUES ('deliver:elsewhere', '{schedule.succeeding}');

		CREATE PROCEDURE leave_litter() LANGUAGE plpgsql AS $$ BEGIN
		  SET search_path = reports; SET app.tenant = '7'; SET work_mem = '77MB'; SET DateStyle = 'German'; SET session_replication_role = replica;
		  CREATE TEMP TABLE wm_news (id int);
		  PERFORM pg_advisory_lock_shared(8);
		  LISTEN litter; PREPARE litter AS SELECT 1; EXECUTE 'DECLARE litter CURSOR WITH HOLD FOR SELECT 1';
		  SET ROLE REPORTER;
		END $$;
		CREATE FUNCTION litter() RETURNS text LANGUAGE sql AS $$ SELECT concat_ws(' ',
		  substring(current_setting('search_path') FROM 'reports'), nullif(current_setting('app.tenant', true), ''),
		  nullif(current_setting('work_mem'), '4MB'), nullif(current_setting('session_replication_role'), 'origin'),
		  nullif(current_user, session_user), (SELECT min(relname) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
		  (SELECT min(objid::text) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
		  (SELECT min(name) FROM pg_listening_channels() name), (SELECT min(name) FROM pg_prepared_statements),
		  (SELECT min(name) FROM pg_cursors WHERE is_holdable)) $$`, "REPORTER", role))
	return in
}

// awaitLitterers expects all work to go on beside the rules, and no run to have found anything.
func (in *installation) awaitLitterers(poller replica) {
	in.await("6", `SELECT count(*) FROM presstime.history WHERE kind LIKE 'deadline:in-%'`)
	in.await("3", `SELECT count(*) FROM presstime.jobs WHERE kind = 'deadline:failing' AND last_error LIKE 'division by zero%'`)
	in.await("3", `SELECT count(*) FROM (SELECT FROM presstime.history WHERE kind LIKE 'schedule:%' GROUP BY kind HAVING count(*) > 2) run`)
	in.approve(3, 0)
	in.awaitPublished()
	must(in.t, poller.Stop())

	in.wantRuleValue("", `SELECT string_agg(DISTINCT litter, '') FROM found`)
	in.wantRuleValue("division by zero (SQLSTATE 22012), its sql took longer than the timeout of 200ms",
		`SELECT string_agg(DISTINCT last_error, ', ') FROM presstime.jobs`)
	in.wantRuleValue("true", `SELECT bool_and(who <> session_user) FROM reports.signed`)
	in.wantRuleValue("true", `SELECT (SELECT count(*) FROM presstime.delivery) = count(*) FROM presstime.history WHERE kind = 'schedule:succeeding'`)
}

func TestNothingThatConfiguredSQLDoesToItsSessionOutlivesIt(t *testing.T) {
	t.Parallel()
	in := newLitterers(t)
	in.awaitLitterers(in.startReplica("a", "--max-connections=7")) // one for all rules, and one for all schedules
}

func TestCETHasSummerTimeWhereverItIsWritten(t *testing.T) {
	t.Parallel()
	in := newExamples(t, "deadlines:\n  close: {table: task, due: due, set: due = NULL, timezone: CET}\n")
	in.exec(`CREATE TABLE task (id int PRIMARY KEY, due timestamp); INSERT INTO task VALUES (1, '2020-07-01 12:00')`)
	in.poller("migrate", "--timezone=CET")
	in.poller("once", "--timezone=CET")
	in.wantRuleValue("true", `SELECT due_at = '2020-07-01 10:00Z' AND due_at = presstime.instant(timestamp '2020-07-01 12:00') FROM presstime.history`)
}

package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

// reload rewrites the file that configure wrote last, and has a poller read it.
func (in *installation) reload(poller replica, config string) {
	in.t.Helper()
	must(in.t, os.WriteFile(strings.TrimPrefix(in.env[len(in.env)-1], "PRESSTIME_CONFIG="), []byte(config), 0o600))
	must(in.t, poller.Signal(syscall.SIGHUP))
}

func TestAReloadChangesWhatHasChangedAndABrokenFileNothing(t *testing.T) {
	t.Parallel()
	const (
		schedules = "schedules: {slow: {cron: '@yearly', sql: 'SELECT pg_advisory_xact_lock(1)'}}\n"
		first     = schedules + "deadlines:\n  close: {table: task, where: state = 0, due: due, set: state = 1}\n"
	)
	in := newOwnTables(t, `CREATE TABLE task (id int PRIMARY KEY, state int DEFAULT 0, due timestamptz DEFAULT now())`, first)
	api := in.startAPI()
	poller := in.startReplica("a")
	in.awaitPollers("a leader")
	gate := in.db.MustBeginTx(t.Context(), nil)
	gate.MustExec(`SELECT pg_advisory_xact_lock(1), presstime.slot()`)
	in.exec(`SELECT presstime.trigger('slow')`)
	const waiter = `SELECT pid || ' ' || query_start FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`
	in.await("true", `SELECT (`+waiter+`) IS NOT NULL`)
	run := in.value(waiter)

	in.reload(poller, strings.Replace(first, "state = 1", "state = 2, sett: 3", 1))
	awaitOutput(t, poller.Process, "the old one stays in force")
	wantText(t, poller.Output(), "presstime.yaml:3:")
	awaitSeries(t, poller.listen, "presstime_config_reload_failed 1")
	in.exec(`INSERT INTO task VALUES (1)`)
	in.await("1", `SELECT state FROM task WHERE id = 1`)

	in.reload(poller, strings.Replace(first, "state = 1", "state = 2", 1)+"  purge: {table: task, where: state = 1, due: due, delete: true}")
	awaitSeries(t, poller.listen, "presstime_config_reload_failed 0")
	in.exec(`INSERT INTO task VALUES (2)`)
	in.await("{2}", `SELECT array_agg(state) FROM task`)

	in.reload(poller, first)
	in.await("deadline:purge", `SELECT string_agg(kind, ' ') FROM presstime.dashboard WHERE unattended AND last_error LIKE 'no poller%'`)
	wantText(t, strings.Join(strings.Fields(in.poller("status")), " "), "deadline:purge no poller", "deadline:close on", "schedule:slow running")
	awaitSeries(t, poller.listen, `presstime_unattended{kind="deadline:purge"} 1`, `presstime_unattended{kind="deadline:close"} 0`)
	api.signIn("viewer").get("/").want(http.StatusOK, "Some work has no poller")
	in.exec(`INSERT INTO task VALUES (3)`)
	in.await("1", `SELECT state FROM task WHERE id = 3`)

	in.expect(run, waiter)
	must(t, gate.Rollback())
	in.await("done 1", `SELECT outcome || ' ' || attempts FROM presstime.history WHERE kind = 'schedule:slow'`)
	must(t, poller.Stop())
}

func TestAReloadDoesWhatAStartWould(t *testing.T) {
	t.Parallel()
	const schedule = "schedules: {s: {cron: '@yearly'}}\n"
	in := newOwnTables(t, `SELECT`, schedule)
	poller := in.startReplica("a")
	in.awaitPollers("a leader")
	in.reload(poller, schedule+"sinks:\n  "+folderSink("site", t.TempDir(), ""))
	awaitOutput(t, poller.Process, "configuration reloaded")
	awaitOutput(t, poller.Process, "this needs articles")
}

func TestAStandbyReloadsAndASinkCanBeAdded(t *testing.T) {
	t.Parallel()
	in, site := newInstallation(t), t.TempDir()
	in.startEtcd()
	in.configure("")
	leader := in.startReplica("a")
	in.awaitPollers("a leader")
	standby := in.startReplica("b")
	in.awaitPollers("a leader, b standby")

	in.reload(standby, "sinks:\n  "+folderSink("site", site, ""))
	in.await("true", `SELECT unattended FROM presstime.dashboard WHERE kind = 'deliver:site'`)
	in.approve(1, 0)
	in.awaitPublished()
	must(t, leader.Stop())
	in.await("1", `SELECT count(static_url) FROM ap_article`)
	in.expect("false", `SELECT bool_or(unattended) FROM presstime.dashboard`)
}

func TestAKindWhoseRowIsLockedHoldsUpNoOtherAtAStartOrReload(t *testing.T) {
	t.Parallel()
	in, site := newInstallation(t), t.TempDir()
	in.exec(tasks)
	config := closing("done") + "schedules: {s: {cron: '@yearly'}}\nsinks:\n  " + folderSink("locked", t.TempDir(), "") + "\n  " + folderSink("site", site, "")
	first := in.startWorker("a", config)
	in.awaitPollers("a leader")
	must(t, first.Stop())
	operator := in.db.MustBeginTx(t.Context(), nil)
	operator.MustExec(`SELECT presstime.pause('deliver:locked'), presstime.pause('deadline:close'), presstime.pause('schedule:s')`)

	poller := in.startWorker("a", config)
	in.awaitPollers("a leader")
	poller.reload(config)
	in.approve(1, 0)
	in.await("deliver:site", `SELECT string_agg(kind, ' ') FROM presstime.history WHERE kind LIKE 'deliver:%'`)
	must(t, operator.Rollback())
	in.wantClosedAs("done")
}

package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestMinutesForMonthsDeleteNothing(t *testing.T) {
	t.Parallel()
	purge := func(after string) string {
		return "deadlines: {purge: {table: task, due: due, delete: true, after: " + after + "}}"
	}
	in := newOwnTables(t, tasks+`INSERT INTO task (due) SELECT now() - i * interval '1 hour' FROM generate_series(1, 1000) i`, "")
	leader := in.startWorker("a", purge("1y"))
	in.awaitPollers("a leader")

	wantText(t, in.poller("check", in.file(purge("6m"))),
		"deadline:purge: the file changes after. At once, 1000 would be deleted; it would start paused, as it would delete 1000 of the 1000 rows")
	leader.reload(purge("6m"))
	in.await("true", `SELECT paused FROM presstime.dashboard`)
	span := in.value(`SELECT to_char((min(due) + '6 minutes') AT TIME ZONE 'UTC', '"from" YYYY-MM-DD HH24:MI') FROM task`)
	wantText(t, in.poller("status"), "it would delete 1000 of the 1000 rows of public.task at once", span, "poller resume deadline:purge")
	wantText(t, in.poller("explain", "deadline:purge", "1", leader.flag), "its kind is paused (it started paused")
	in.startAPI().signIn("viewer").get("/problems").want(http.StatusOK, "it would delete 1000 of the 1000 rows")

	leader.reload(purge("6mo"))
	in.await("false", `SELECT paused FROM presstime.dashboard`)
	in.expect("1000", `SELECT count(*) FROM task`)

	// The end of a pause for the edit confirms nothing.
	in.poller("pause", "deadline:purge")
	leader.reload(purge("6m"))
	in.await("true", `SELECT pause_reason IS NOT NULL FROM presstime.dashboard`)
	wantText(t, in.refused("resume", "deadline:purge"), "the guard holds deadline:purge too", "1000 of the 1000")
	in.expect("true 1000", `SELECT paused || ' ' || (SELECT count(*) FROM task) FROM presstime.dashboard`)
	in.poller("resume", "deadline:purge")
	in.await("0", `SELECT count(*) FROM task`)
}

func TestPausedTrueHoldsOnlyAKindThatIsNew(t *testing.T) {
	t.Parallel()
	in := newOwnTables(t, tasks+`INSERT INTO task DEFAULT VALUES`, strings.Replace(closing("done"), "due: due", "due: due, paused: true", 1)+
		"schedules: {tick: {cron: '@daily', paused: true}}\nsinks: {hook: {type: webhook, url: 'http://127.0.0.1:1', events: [ping], paused: true}}")
	wantText(t, in.poller("check"), "schedule:tick: the file adds it. It would start paused.")
	wantText(t, in.poller("once"), "deadline:close was left alone: it started paused, as its configuration has paused: true")
	in.expect("3 open", `SELECT count(*) || ' ' || (SELECT state FROM task) FROM presstime.dashboard WHERE paused`)
	in.poller("resume", "deadline:close")
	wantText(t, in.poller("once"), "deadline:close: 1 done")

	leader := in.startWorker("a", "")
	in.awaitPollers("a leader")
	leader.reload(strings.Replace(closing("done"), "due: due", "due: due, paused: true", 1))
	in.expect("true", `SELECT paused FROM presstime.dashboard WHERE kind = 'deadline:close'`)
}

func TestCheckSaysWhatAFileWouldChange(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	wantText(t, in.refused("check"), "configuration file\n      There is none", "`poller migrate --articles`", "`poller migrate --no-articles`")
	in.poller("migrate", "--no-articles")
	in.exec(tasks)
	const same = "schedules: {same: {cron: '@daily'}, "
	before := closing("v1") + same + "gone: {cron: '@hourly'}}"
	leader := in.startWorker("a", before)
	in.awaitPollers("a leader")
	must(t, leader.Stop())
	wantText(t, in.poller("check", in.file(before)), "ok    changes\n      None")

	in.exec(`INSERT INTO task (keep) VALUES (true), (true), (false)`)
	after := closing("v2") + "  purge: {table: task, where: keep, due: due, delete: true}\n" + same + "typo: {cron: '@weekly', renamed_from: gnoe}}"
	_, changes, _ := strings.Cut(in.poller("check", in.file(after)), "warn  changes\n")
	if want := `deadline:close: the file changes set. At once, 3 would expire.
		deadline:purge: the file adds it. At once, 2 would be deleted.
		schedule:typo: the file adds it.
		Warning: There is no schedule:gnoe to rename, so schedule:typo would start with no state.
		schedule:gone: the file removes it.`; strings.Join(strings.Fields(changes), " ") != strings.Join(strings.Fields(want), " ") {
		t.Errorf("the changes are:\n%s", changes)
	}
	in.expect("3 3", `SELECT count(*) || ' ' || (SELECT count(*) FROM presstime.dashboard) FROM task WHERE state = 'open'`)
}

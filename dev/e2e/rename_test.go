package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// renameable has one of each family, under names that end in the suffix. more is added to each.
func renameable(site, suffix string, more func(former string) string) string {
	return fmt.Sprintf(`
sinks:
  site%[1]s: {type: pages, dir: %[2]q, %[3]s}
deadlines:
  remind%[1]s: {table: task, due: due, notify: true, then: INSERT INTO sent SELECT id FROM expired, %[4]s}
schedules:
  report%[1]s: {cron: "@yearly", sql: INSERT INTO sent VALUES (0), %[5]s}`, suffix, site, more("site"), more("remind"), more("report"))
}

func TestARenameCarriesOverAllState(t *testing.T) {
	t.Parallel()
	nothing := func(string) string { return "" }
	for name, more := range map[string]func(string) string{
		"of the very definition": nothing,
		"with a change": func(former string) string {
			return "renamed_from: " + former + ", " + map[string]string{"site": "site_name: New", "remind": "title: state", "report": "timeout: 1m"}[former]
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in, site := newInstallation(t), t.TempDir()
			in.exec(tasks + `CREATE TABLE sent (id int CHECK (id <> 2)); INSERT INTO task (id) VALUES (1), (2)`)
			before, after := renameable(site, "", nothing), renameable(site, "2", more)
			leader := in.startWorker("a", before, "--max-attempts=1")
			in.awaitPollers("a leader")
			in.approve(1, 0)
			in.await("1 1 1", `SELECT concat_ws(' ', count(static_url), (SELECT count(*) FROM sent), (SELECT count(*) FROM presstime.failure)) FROM ap_article`)
			in.exec(`SELECT presstime.pause(kind) FROM presstime.kind WHERE kind LIKE '%:%'; SELECT presstime.trigger('report'); UPDATE wm_news SET enable = 0`)
			const state = `SELECT string_agg(it, E'\n' ORDER BY it) FROM (
				SELECT concat_ws(' ', kind, key, state, due_at, attempts) FROM presstime.jobs UNION ALL
				SELECT concat_ws(' ', kind, key, done_at) FROM presstime.history UNION ALL
				SELECT concat_ws(' ', kind, article_id) FROM presstime.still_public UNION ALL
				SELECT concat_ws(' ', kind, d.paused, done_last_hour) FROM presstime.dashboard d JOIN presstime.kind USING (kind)) state (it)`
			was := in.value(state)
			if name == "with a change" { // a reminder in trouble then starts afresh
				in.exec(`DELETE FROM task WHERE id = 2`)
				in.await("0", `SELECT count(*) FROM presstime.failure`)
				was = in.value(state)
			}
			renamed := strings.NewReplacer(":site", ":site2", ":remind", ":remind2", ":report", ":report2").Replace(was)

			wantText(t, in.poller("check", in.file(after)), "deliver:site2: the file renames it from deliver:site", "schedule:report2: the file renames it from schedule:report")
			standby := in.startWorker("b", after)
			awaitOutput(t, standby.Process, "it is deliver:site under another name, and only the leader renames")
			in.expect(was, state)
			leader.reload(after)
			in.await(renamed, state)

			leader.reload(before) // a rollback
			in.await(was, state)
			leader.reload(after)
			in.await(renamed, state)

			in.exec(`SELECT presstime.resume(kind) FROM presstime.kind; INSERT INTO task (id) VALUES (3)`)
			in.await("{0,1,3}", `SELECT array_agg(id ORDER BY id) FROM sent`)
			in.await("0", `SELECT count(*) FROM presstime.still_public`)
			if files := pageFiles(t, site); len(files) > 0 {
				t.Errorf("the takedown left %v", files)
			}
		})
	}
}

func TestRenamedFromFetchesWhatARenameWithoutItStranded(t *testing.T) {
	t.Parallel()
	in := newOwnTables(t, `SELECT`, "")
	partner := strings.TrimSuffix(webhookSink(t, func(http.ResponseWriter, *http.Request) {}), "}") + ", events: [ping]"
	in.poller("once", in.file("sinks:\n  old-"+partner+", timeout: 5s}"))
	in.exec(`SELECT presstime.emit('ping')`)
	in.poller("once", in.file("sinks:\n  "+partner+"}"))
	in.exec(`SELECT presstime.emit('ping')`)
	wantText(t, in.poller("once", in.file("sinks:\n  "+partner+", renamed_from: old-partner}")), "deliver:partner: 2 done")
	in.expect("deliver:partner 0", `SELECT string_agg(kind || ' ' || due, ', ') FROM presstime.dashboard`)
}

func TestARenameWaitsForARunAndLosesNoEventThatIsBeingWritten(t *testing.T) {
	t.Parallel()
	in := newOwnTables(t, `SELECT`, "")
	partner := strings.TrimSuffix(webhookSink(t, func(http.ResponseWriter, *http.Request) {}), "}") + ", events: [ping]}"
	leader := in.startWorker("a", "sinks:\n  old-"+partner+"\nschedules: {old: {cron: '@yearly'}}")
	in.awaitPollers("a leader")
	application := in.db.MustBeginTx(t.Context(), nil)
	application.MustExec(`SELECT presstime.emit('ping'), pg_advisory_xact_lock(presstime.run_lock('schedule:old'))`)
	leader.reload("sinks:\n  " + partner + "\nschedules: {new: {cron: '@yearly'}}")
	const kinds = `SELECT string_agg(kind, ' ' ORDER BY kind) FROM presstime.kind`
	in.expect("deliver:old-partner schedule:old", kinds)
	wantText(t, in.poller("status"), "it is being renamed to deliver:partner")
	in.await("true", `SELECT 'deliver:partner' = ANY (kinds) FROM presstime.processes`)
	wantText(t, in.refused("forget", "deliver:old-partner"), "still in the configuration of a")
	in.exec(`SELECT presstime.emit('ping')`)
	must(t, application.Commit())
	in.await("deliver:partner schedule:new", kinds)
	in.await("2", `SELECT count(*) FROM presstime.history WHERE kind = 'deliver:partner'`)
}

func TestARenameThatHasWaitedForHoursStillTakesTheBacklog(t *testing.T) {
	t.Parallel()
	const sink = ": {type: webhook, url: 'http://127.0.0.1:1/', events: [ping]}}"
	in := newOwnTables(t, `SELECT`, "sinks: {old"+sink)
	in.poller("once")
	in.exec(`SELECT presstime.emit('ping'); UPDATE presstime.kind SET removed_at = now() - interval '2 hours', next_name = 'deliver:new'`)
	in.startWorker("a", "sinks: {new"+sink)
	in.await("deliver:new", `SELECT string_agg(kind, ' ') FROM presstime.delivery`)
}

func TestWhatOnlyLooksLikeARenameTakesNoBacklog(t *testing.T) {
	t.Parallel()
	sink := func(name, path, more string) string {
		return fmt.Sprintf("\n  %s: {type: webhook, url: 'http://127.0.0.1:1/%s', events: [ping], %s}", name, path, more)
	}
	old := sink("old", "?token=1", "")
	for name, c := range map[string]struct {
		files []string
		want  string // the kind that has the event
	}{
		"a secret names the recipient": {[]string{sink("new", "?token=2", "")}, "deliver:old"},
		"an old name is used again":    {[]string{sink("new", "?token=1", ""), sink("old", "other", "")}, "deliver:new"},
		"renamed_from counts once": {[]string{
			sink("new", "web", "renamed_from: old"), sink("new", "web", "") + sink("old", "other", "paused: true"), sink("new", "web", "renamed_from: old"),
		}, "deliver:new"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in := newOwnTables(t, `SELECT`, "")
			leader := in.startWorker("a", "sinks:"+old)
			in.awaitPollers("a leader")
			in.exec(`SELECT presstime.emit('ping')`)
			for _, file := range c.files {
				leader.reload("sinks:" + file)
			}
			in.expect(c.want, `SELECT kind FROM presstime.delivery`)
			in.expect("2 false", `SELECT count(*) || ' ' || presstime.is_paused('deliver:new') FROM presstime.kind`)
		})
	}
}

func TestAnotherElectionNeitherRenamesAKindNorBringsBackItsOldName(t *testing.T) {
	t.Parallel()
	in := newOwnTables(t, tasks+`INSERT INTO task DEFAULT VALUES`, "")
	in.poller("once", "--election-name=x", in.file("schedules: {x: {cron: '@daily'}}"))
	in.poller("once", "--election-name=y", in.file("schedules: {y: {cron: '@daily'}}"))
	in.expect("2", `SELECT count(*) FROM presstime.schedule`)

	const purge = "deadlines: {purge: {table: task, due: due, delete: true}}"
	first := in.startWorker("a", strings.Replace(purge, "due: due", "due: due, paused: true", 1), "--election-name=orders")
	in.awaitPollers("a leader")
	second := in.startWorker("b", purge, "--election-name=reports")
	in.awaitPollers("a leader, b leader")
	first.reload(strings.Replace(purge, "purge", "sweep", 1))
	awaitOutput(t, second.Process, "have renamed it to deadline:sweep")
	in.awaitLooks()
	in.expect("1", `SELECT count(*) FROM task`)
}

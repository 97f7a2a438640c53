package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/sql/examples"
)

// newExamples has the example tables, and a configuration file for its programs.
func newExamples(t *testing.T, rules string) *installation {
	t.Helper()
	in := newInstallation(t)
	in.exec(examples.Tables)
	path := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(path, []byte(rules), 0o600))
	in.env = append(in.env, "PRESSTIME_CONFIG="+path)
	return in
}

func (in *installation) wantRuleValue(want, query string) {
	in.t.Helper()
	if got := in.value(query); got != want {
		in.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// wantRuleOutput runs a poller command to its end.
func (in *installation) wantRuleOutput(command string, code int, texts ...string) string {
	in.t.Helper()
	output, got := finish(in.t, start(in.t, "poller", in.env, strings.Fields(command)...))
	for _, text := range texts {
		if got != code || !strings.Contains(output, text) {
			in.t.Errorf("poller %s: exit code %d, want %d and the output %q", command, got, code, text)
		}
	}
	return output
}

func TestTheFourExamplesWorkAcrossOverlappingRuns(t *testing.T) {
	t.Parallel()
	in := newExamples(t, examples.Rules)
	in.poller("once")
	in.exec(`
		INSERT INTO demand_info (demand_id, status, ddl) VALUES
		  (1, 2, '2020-3-5'), (2, 4, ' 2020年3月5日 '), (3, 3, '2020-03-05'), (4, 2, current_date + 2), (5, 2, ''), (6, 4, '03/05/2020');
		INSERT INTO orders VALUES (1, 'signed', now() - interval '24:01'), (2, 'signed', now() - interval '23:00'), (3, 'returned', '2020-01-01');
		INSERT INTO homework (title, deadline) VALUES ('past', now()), ('future', now() + interval '1 hour'), ('none', NULL);
		INSERT INTO app_user (id) VALUES (1), (2);
		UPDATE presstime.schedule SET next_slot = previous_slot, previous_slot = previous_slot - interval '168 hours';
		INSERT INTO visit SELECT 1, unnest(ARRAY[previous_slot - interval '1 second', previous_slot, next_slot - interval '1 second', next_slot])
		FROM presstime.schedule`)

	if output := in.wantRuleOutput("check", 0, "ok    deadline:demand-timeout"); strings.Count(output, " 09:00:00 +08:00") != 3 || strings.Contains(output, "CREATE INDEX") {
		t.Errorf("check is to print three slots and miss no index:\n%s", output)
	}
	in.wantRuleOutput("once --dry-run", 0, "demand-timeout: 2 would expire; 1 with no readable date",
		"order-auto-confirm: 1 would expire", "homework-close: 1 would expire", "weekly-visitors: would run the slot of Mon")
	in.wantRuleValue("0", `SELECT count(*) FROM presstime.history`)

	for _, run := range []*pgtest.Process{start(t, "poller", in.env, "once"), start(t, "poller", in.env, "once")} {
		if _, code := finish(t, run); code != 0 {
			t.Errorf("exit code %d", code)
		}
	}
	in.wantRuleValue("{6,6,3,2,2,4}", `SELECT array_agg(status ORDER BY demand_id) FROM demand_info`)
	in.wantRuleValue("{1需求已超时,2需求已超时}", `SELECT array_agg(demand_id || commit ORDER BY demand_id) FROM log_info`)
	in.wantRuleValue("{confirmed,signed,returned}", `SELECT array_agg(status ORDER BY id) FROM orders`)
	in.wantRuleValue("past", `SELECT title FROM homework WHERE status = 'closed'`)
	in.wantRuleValue("{2,0}", `SELECT array_agg(visits ORDER BY user_id) FROM visitor_report`)
	in.wantRuleValue("deadline:demand-timeout 6", `SELECT kind || ' ' || key FROM presstime.jobs WHERE state = 'failed'`)
	in.wantRuleValue("5", `SELECT count(*) FROM presstime.history`)
}

func TestABrokenRuleAndASlowScheduleStopNothingElse(t *testing.T) {
	t.Parallel()
	in := newExamples(t, examples.Rules+`  slow: {cron: "@every 1s", sql: "SELECT pg_sleep(600)"}`)
	in.exec(examples.Demo)
	in.startReplica("a")
	in.await("true", `SELECT count(*) >= 2 FROM log_info`)
	in.await("true", `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
	const broken = `SELECT last_error LIKE '%deadline%' FROM presstime.dashboard WHERE kind = 'deadline:homework-close'`
	in.exec(`ALTER TABLE homework RENAME deadline TO due`)
	in.await("true", broken)

	in.exec(`INSERT INTO orders VALUES (-1, 'signed', now() - interval '23:59:59')`)
	in.approve(1, 0)
	in.awaitPublished()
	in.await("confirmed", `SELECT status FROM orders WHERE id = -1`)
	in.wantRuleValue("true", `SELECT pg_xact_commit_timestamp(xmin) >= signed_at + interval '24 hours' FROM orders WHERE id = -1`)
	in.wantRuleOutput("check", 1, "FAIL  deadline:homework-close", "has no column deadline")

	in.exec(`ALTER TABLE homework RENAME due TO deadline`)
	in.await("", broken)
}

func TestNoSlotIsLostOrDoubledWhenPollersAreKilled(t *testing.T) {
	t.Parallel()
	in := newExamples(t, `schedules: {tick: {cron: "* * * * * *", missed: all, sql: "INSERT INTO visit VALUES (1, presstime.slot()); SELECT pg_sleep(0.3)"}}`)
	for _, runs := range []string{"1", "3"} {
		a, b := in.startReplica("a"), in.startReplica("b")
		in.await("true", `SELECT count(*) >= `+runs+` FROM visit`)
		must(t, a.Signal(os.Kill))
		must(t, b.Signal(os.Kill))
	}
	in.poller("once")
	in.wantRuleValue("true", `SELECT count(*) = count(DISTINCT visited_at) AND count(*) = 1 + extract(epoch FROM max(visited_at) - min(visited_at)) FROM visit`)
}

func TestTriggerRunsWithOrWithoutAPoller(t *testing.T) {
	t.Parallel()
	in := newExamples(t, examples.Rules)
	in.exec(examples.Demo)
	in.wantRuleOutput("trigger weekly-visitors --id here", 0, "run by here")
	const slots = `SELECT previous_slot || ' ' || next_slot FROM presstime.schedule`
	before := in.value(slots)

	in.wantRuleOutput("trigger weekly --config=", 1, "there are: weekly-visitors")
	in.wantRuleOutput("trigger weekly-visitors --config=", 1, "no poller is at work")
	in.startReplica("a")
	in.awaitPollers("a leader")
	in.await("6", `SELECT count(*) FROM visitor_report`)
	in.wantRuleOutput("trigger weekly-visitors --config=", 0, "run by a")
	in.wantRuleValue("9", `SELECT count(*) FROM visitor_report`)

	in.exec(`DROP TABLE visit`)
	in.wantRuleOutput("trigger weekly-visitors", 1, `"visit" does not exist`)
	in.wantRuleValue(before, slots)
}

func TestAMistakeInARuleIsReportedWithItsLine(t *testing.T) {
	t.Parallel()
	in := newExamples(t, "schedules:\n  leap:\n    cron: 0 0 30 2 *\n")
	in.wantRuleOutput("run", 1, "rules.yaml:3:5: schedules.leap.cron", "would never fire")
}

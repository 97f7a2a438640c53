package e2e

import "testing"

func TestResetMovesOnlyWhatIsAheadOfTheClock(t *testing.T) {
	t.Parallel()
	in := newExamples(t, "deadlines:\n  remind: {table: homework, due: deadline, notify: true, then: SELECT}\nschedules:\n  report: {cron: '@yearly'}\n")
	in.poller("once")
	in.exec(`UPDATE presstime.schedule SET previous_slot = previous_slot - interval '1 day'`)
	window := in.value(`SELECT previous_slot FROM presstime.schedule`)
	in.wantRuleOutput("reset schedule:report", 0, "nothing was changed")
	in.wantRuleValue(window, `SELECT previous_slot FROM presstime.schedule`)
	in.wantRuleOutput("reset schedule:typo", 1, "there is no kind")

	in.exec(`UPDATE presstime.deadline SET notified_until = now() + interval '2 hours';
	         INSERT INTO homework (title, deadline) VALUES ('Essay', now() + interval '1 minute')`)
	in.wantRuleOutput("status", 0, "poller reset deadline:remind")
	in.wantRuleOutput("reset deadline:remind", 0, "goes on from now")
	in.exec(`UPDATE homework SET deadline = now()`)
	in.poller("once")
	in.wantRuleValue("deadline:remind done", `SELECT kind || ' ' || outcome FROM presstime.history`)
}

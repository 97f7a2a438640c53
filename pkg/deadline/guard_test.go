package deadline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/engine"
)

const (
	left     = `SELECT count(*)::text FROM task`
	isPaused = `SELECT paused::text FROM presstime.dashboard WHERE kind = 'deadline:close'`
)

func newPurge(t *testing.T, due, later int) *fixture {
	f := newFixture(t, "timestamptz")
	f.cfg.Set, f.cfg.Delete = "", true
	f.overdue(due)
	f.exec(fmt.Sprintf(`INSERT INTO task (id, due) SELECT -i, now() + interval '1 day' FROM generate_series(1, %d) i`, later))
	return f
}

func TestTheGuardHoldsOverAHundredRowsThatAreOverHalf(t *testing.T) {
	for _, c := range []struct{ due, later, deleted int }{{100, 0, 100}, {101, 0, 0}, {150, 150, 150}, {151, 150, 0}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			f := newPurge(t, c.due, c.later)
			f.once(c.deleted, 0)
			f.want(fmt.Sprint(c.deleted == 0), isPaused)
		})
	}
}

func TestTheGuardCountsOnlyARuleThatIsNewOrChanged(t *testing.T) {
	f := newPurge(t, 0, 0)
	f.once(0, 0)
	f.overdue(200)
	f.cfg.PollInterval = "1m" // which changes nothing for a row
	f.once(200, 0)
	f.overdue(200)
	f.cfg.After = "1h"
	f.once(0, 0)
	f.once(0, 0)
	f.cfg.Guard = new(false)
	f.once(200, 0)
}

func TestTheGuardWaitsForTheTableAndLiftsNoOperatorsPause(t *testing.T) {
	f := newPurge(t, 200, 0)
	f.exec(`ALTER TABLE task RENAME TO not_yet`)
	rule := f.rule()
	if _, err := f.rest(rule); err == nil {
		t.Error("the rule works with no table")
	}
	f.exec(`ALTER TABLE not_yet RENAME TO task`)
	_, err := f.rest(rule)
	f.must(err)
	f.want("200", left)
	f.want("true", isPaused)

	f.exec(`SELECT presstime.pause('deadline:close')`)
	f.cfg.After = "1y"
	f.once(0, 0)
	f.want("true", `SELECT (paused AND pause_reason IS NULL)::text FROM presstime.dashboard WHERE kind = 'deadline:close'`)
}

func TestADefinitionThatIsNotInForceClaimsAndRecordsNothing(t *testing.T) {
	f := newPurge(t, 0, 0)
	old := f.once(0, 0)
	f.cfg.Where = "NOT open"
	f.once(0, 0)
	f.overdue(10)
	f.must(old.Register(t.Context()))
	_, err := f.rest(old)
	f.must(err)
	_, err = f.batch(old, "1")
	f.must(err)
	f.want("10", left)
	f.want("0 0 0 0", counts)
}

func TestRemindersThatNoSinkTakesWait(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.cfg.Set, f.cfg.Notify = "", true
	f.exec(`INSERT INTO task (id, due) VALUES (1, now())`)
	rule := f.rule()
	var outage error
	for range 3 {
		result, err := rule.Pass(t.Context(), engine.Pass{})
		f.must(err)
		outage = result.Outage
	}
	if outage == nil || !strings.Contains(outage.Error(), "no sink takes deadline.close") {
		t.Errorf("the rule says %v", outage)
	}
	f.want("0 1 0 0", counts)
	f.addSink()
	f.once(1, 0)
	f.want("1", `SELECT count(*)::text FROM presstime.delivery`)
}

package deadline

import (
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
)

func TestAFailingRowIsRetriedParkedAndReleased(t *testing.T) {
	f := newFixture(t, "date")
	f.cfg.Then = `INSERT INTO log SELECT id FROM expired`
	f.exec(`ALTER TABLE log ADD CONSTRAINT picky CHECK (id <> 2)`)
	f.overdue(4)
	f.once(3, 1)
	f.want("1 3 4", closed)
	f.want("2 retrying 1", troubles)
	f.once(0, 0)
	f.exec(`UPDATE presstime.failure SET next_attempt_at = now()`)
	rule := f.once(0, 1)
	f.want("2 failed 2", troubles)
	f.want("0 0 0 1", counts)

	f.exec(`ALTER TABLE log DROP CONSTRAINT picky`)
	f.want("1", `SELECT presstime.retry('deadline:close', '2')`)
	f.awaitClosed(rule, "1 2 3 4")
	f.want("", troubles)
}

func TestUnreadableTextIsParkedUntilTheRowIsEditedOrLeaves(t *testing.T) {
	f := newFixture(t, "text")
	f.exec(`INSERT INTO task (id, due) VALUES (1, '03/05/2026'), (2, 'TBD'), (3, '2026-02-30'), (4, '2020年3月5日'), (5, ''), (6, E' \u3000\t')`)
	rule := f.once(1, 3)
	for key, cause := range map[string]string{"1": "'03/05/2026', which is ambiguous", "2": "'TBD', which is not a date", "3": "no day of the calendar"} {
		if got := pgtest.Get[string](t, f.db, `SELECT last_error FROM presstime.jobs WHERE key = $1 AND state = 'failed'`, key); !strings.Contains(got, cause) {
			t.Errorf("row %s: %s", key, got)
		}
	}
	f.exec(`UPDATE task SET due = '2020-5-3' WHERE id = 1; DELETE FROM task WHERE id = 2; UPDATE task SET open = false WHERE id = 3`)
	f.awaitClosed(rule, "1 3 4")
	f.want("", troubles)
}

func TestARuleThatLeavesARowDueIsUndoneAndReported(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.cfg.Set, f.cfg.Then = "open = (id = 2), due = now()", `INSERT INTO log SELECT id FROM expired`
	f.overdue(3)
	f.once(2, 1)
	f.once(0, 0)
	f.want("1 3", `SELECT string_agg(id::text, ' ' ORDER BY id) FROM log`)
	f.want("2", `SELECT key FROM presstime.jobs WHERE state = 'failed' AND last_error LIKE '%leaves the row matching%'`)

	f.cfg.Set = "due = now() + interval '1 day'"
	f.once(1, 0)
	f.want("", troubles)
}

func TestALockThatThenNeedsDefersOnlyItsRow(t *testing.T) {
	f := newFixture(t, "date")
	f.cfg.Then = `UPDATE log SET note = 'closed' WHERE id IN (SELECT id FROM expired)`
	f.overdue(3)
	f.exec(`INSERT INTO log SELECT id FROM task`)
	tx := f.hold(`SELECT FROM log WHERE id = 2 FOR UPDATE`)
	rule := f.once(2, 0)
	f.want("2 retrying 0", troubles)
	f.must(tx.Commit())
	f.awaitClosed(rule, "1 2 3")
}

func TestABrokenRuleCostsNoAttemptAndRecovers(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.cfg.Then = `INSERT INTO log SELECT id FROM expired`
	rule := f.once(0, 0)
	f.exec(`ALTER TABLE log RENAME TO gone`)
	f.overdue(1)
	pgtest.Eventually(t, "the pass to fail", func() bool {
		_, err := f.rest(rule)
		return err != nil
	})
	f.want("", troubles)
	f.exec(`ALTER TABLE gone RENAME TO log`)
	f.awaitClosed(rule, "1")
	f.want("true", `SELECT (lateness_seconds < 3600)::text FROM presstime.history`) // it was inserted overdue
}

func TestAWhereThatRunsOutOfTimeIsNamed(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.exec(`CREATE FUNCTION slow() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END'`) // as a time limit would
	f.cfg.Where = "open AND slow()"
	rule := f.once(0, 0)
	f.overdue(1)
	_, batchErr := f.batch(rule, "1")
	_, lookErr := f.rest(f.rule())
	for _, err := range []error{batchErr, lookErr} {
		if err == nil || !strings.Contains(err.Error(), "where may be slow") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestARuleWithAParkedRowFailsWithoutAScanWhenItsColumnGoes(t *testing.T) {
	f := newFixture(t, "text")
	f.exec(`INSERT INTO task (id, due) VALUES (1, 'TBD')`)
	rule := f.once(0, 1)
	f.exec(`ALTER TABLE task RENAME due TO until`)
	rule.pace.lookAt, rule.pace.watchAt = time.Now().Add(time.Hour), time.Now()
	if _, err := f.passes(rule, engine.Once); err == nil || !strings.Contains(err.Error(), "task.due does not exist") {
		t.Errorf("got %v, want the missing column", err)
	}
}

func TestABadRowInAFullBatchDelaysNoOther(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.overdue(3 * maxBatch)
	f.exec(`UPDATE task SET due = due + id * interval '1 second'; ALTER TABLE task ADD CHECK (open OR id NOT IN (5, 3005))`)
	f.once(3*maxBatch-2, 2)
	f.want("2", `SELECT count(*) FROM presstime.jobs WHERE last_error LIKE '%violates check constraint%'`)
}

func TestARuleFollowsATableThatIsAlteredOrMadeAnew(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.db.SetMaxOpenConns(1)
	f.cfg.Set, f.cfg.Delete = "", true
	rule := f.rule()
	for _, c := range []struct{ change, troubles string }{
		{`SELECT`, ""}, {`SELECT`, ""}, {`ALTER TABLE task ALTER due TYPE timestamptz(3)`, ""},
		{`ALTER TABLE task RENAME TO old; CREATE TABLE task (LIKE old INCLUDING ALL);
		  CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		  CREATE TRIGGER keep BEFORE DELETE ON task FOR EACH ROW EXECUTE FUNCTION keep()`, "1 failed 1"},
	} {
		f.exec(c.change)
		f.overdue(1)
		got, err := f.rest(rule)
		if err != nil { // once, for the plan from before
			got, err = f.rest(rule)
		}
		if f.want(c.troubles, troubles); err != nil || got.Done+got.Failed != 1 {
			t.Errorf("after %s it did %d and failed %d, %v", c.change, got.Done, got.Failed, err)
		}
	}
}

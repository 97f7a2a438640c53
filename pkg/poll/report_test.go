package poll

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

const shown = `SELECT coalesce(last_error, '') FROM presstime.dashboard WHERE kind = 'publish'`

var errBroken = errors.New("broken")

func awaitShown(t *testing.T, db *database.DB, want string) {
	t.Helper()
	dbtest.Eventually(t, "the dashboard to show '"+want+"'", func() bool { return dbtest.Get[string](t, db, shown) == want })
}

func skip(context.Context, int64) (Result, error) {
	return Result{Wait: time.Millisecond, Skipped: true}, nil
}

func TestAFailingPassShowsInTheDashboardUntilOneSucceeds(t *testing.T) {
	db, _ := dbtest.New(t)
	var mended atomic.Bool
	task := &scripted{info: Info{Kind: "publish"}, script: func(context.Context, int64) (Result, error) {
		if mended.Load() {
			return Result{Wait: time.Hour}, nil
		}
		return Result{}, errors.New("nul \x00, broken \xff")
	}}
	healthy := &scripted{info: task.info, script: func(context.Context, int64) (Result, error) { return Result{Wait: time.Millisecond}, nil }}
	stop := start(t, db, task, healthy)
	dbtest.Eventually(t, "the error shows", func() bool {
		return task.passes.Load() >= 3 && dbtest.Get[string](t, db, shown) == "nul \uFFFD, broken \uFFFD"
	})
	mended.Store(true)
	awaitShown(t, db, "")
	if log := stop(); strings.Count(log, "pass failed") != 1 || strings.Count(log, "working again") != 1 {
		t.Errorf("want one line for the fault and one for its end, got\n%s", log)
	}
}

func TestAnErrorThatAnotherPollerLeftIsCleared(t *testing.T) {
	db, _ := dbtest.New(t)
	r := &report{db: db, log: slog.New(slog.DiscardHandler), kind: "publish"}
	healthyPass := func() {
		r.health(t.Context(), nil, nil)
		r.wait()
	}
	healthyPass()
	dbtest.Exec(t, db, `UPDATE presstime.kind SET last_error = 'left behind'`)
	healthyPass()
	dbtest.Want(t, db, "left behind", shown) // a healthy pass costs no statement

	r.clearedAt = r.clearedAt.Add(-repeatEvery)
	healthyPass()
	dbtest.Want(t, db, "", shown)
}

func TestARecoveryDuringTheReportOfAnotherTaskNeitherWaitsNorIsLost(t *testing.T) {
	db, _ := dbtest.New(t)
	r := &report{db: db, log: slog.New(slog.DiscardHandler), kind: "publish"}
	first, second := &runner{}, &runner{}
	r.health(t.Context(), first, errBroken)
	r.health(t.Context(), second, errBroken)

	r.writing.Lock() // as during a slow write of the second task's
	var returned atomic.Bool
	go func() {
		r.health(t.Context(), first, nil)
		returned.Store(true)
	}()
	dbtest.Eventually(t, "the first task goes on", returned.Load)
	r.writing.Unlock()
	dbtest.Want(t, db, "broken", shown)

	r.health(t.Context(), second, nil)
	r.wait()
	dbtest.Want(t, db, "", shown)
}

func TestAFaultIsNotCarriedIntoTheNextRun(t *testing.T) {
	db, _ := dbtest.New(t)
	alarm := &scripted{info: Info{Kind: "publish"}, script: func(context.Context, int64) (Result, error) { return Result{}, errBroken }}
	loop := New(db, slog.New(slog.DiscardHandler), ignore, alarm, &scripted{info: alarm.info, script: idle})
	stop := run(t, loop)
	awaitShown(t, db, "broken")
	stop()

	alarm.script = skip
	run(t, loop)
	awaitShown(t, db, "")
}

func TestAnErrorThatCouldNotBeClearedDoesNotWaitForTheNextPass(t *testing.T) {
	db, _ := dbtest.New(t)
	dbtest.Exec(t, db, `UPDATE presstime.kind SET last_error = 'over'; CREATE SEQUENCE writes;
	                    ALTER TABLE presstime.kind ADD CHECK (last_error IS NOT NULL OR nextval('writes') > 1)`)
	start(t, db, &scripted{info: Info{Kind: "publish"}, script: idle}, &scripted{info: Info{Kind: "publish"}, script: skip})
	awaitShown(t, db, "")
}

func TestSkippedPassesAloneClearNoError(t *testing.T) {
	db, _ := dbtest.New(t)
	dbtest.Exec(t, db, `UPDATE presstime.kind SET last_error = 'still so'`)
	if err := New(db, slog.New(slog.DiscardHandler), ignore, &scripted{info: Info{Kind: "publish"}, script: skip}).Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	dbtest.Want(t, db, "still so", shown)
}

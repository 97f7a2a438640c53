package poll

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// scripted is a task whose nth pass (from 1) does what the test says.
type scripted struct {
	info   Info
	script func(ctx context.Context, n int64) (Result, error)
	passes atomic.Int64
}

func (s *scripted) Info() Info { return s.info }

func (s *scripted) Pass(ctx context.Context) (Result, error) { return s.script(ctx, s.passes.Add(1)) }

func idle(context.Context, int64) (Result, error) { return Result{Wait: time.Hour}, nil }

func ignore(string, Result, time.Duration, error) {}

// run runs a loop until stop is called or the test ends.
func run(t *testing.T, loop *Loop) (stop func()) {
	var wg sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	wg.Go(func() { loop.Run(ctx) })
	stop = func() {
		cancel()
		wg.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// start runs a new loop. stop ends it and returns its log.
func start(t *testing.T, db *database.DB, tasks ...Task) (stop func() string) {
	var log bytes.Buffer
	end := run(t, New(db, slog.New(slog.NewTextHandler(&log, nil)), ignore, tasks...))
	return func() string {
		end()
		return log.String()
	}
}

func TestAnIdleLoopIsSilentAndStoppingIsNoFault(t *testing.T) {
	db, _ := dbtest.New(t)
	task := &scripted{info: Info{Kind: "publish"}, script: func(ctx context.Context, n int64) (Result, error) {
		if n == 5 {
			<-ctx.Done()
		}
		return Result{Wait: time.Millisecond}, ctx.Err()
	}}
	stop := start(t, db, task)
	dbtest.Eventually(t, "five passes", func() bool { return task.passes.Load() == 5 })
	if log := stop(); log != "" {
		t.Errorf("logged %s", log)
	}
}

func TestASkippedPassIsNotObserved(t *testing.T) {
	db, _ := dbtest.New(t)
	task := &scripted{info: Info{Kind: "publish"}, script: func(_ context.Context, n int64) (Result, error) {
		if n == 1 {
			return Result{}, nil
		}
		return Result{Wait: time.Hour, Skipped: true}, nil
	}}
	observed := 0
	count := func(string, Result, time.Duration, error) { observed++ }
	if err := New(db, slog.New(slog.DiscardHandler), count, task).Drain(t.Context()); err != nil || observed != 1 {
		t.Errorf("observed %d passes (%v), want the first of two", observed, err)
	}
}

func TestWorkWakesFollowersAndAHungTaskDelaysNoOther(t *testing.T) {
	db, _ := dbtest.New(t)
	follower := &scripted{info: Info{Kind: "deliver:a", FollowsEvents: true}, script: idle}
	bystander := &scripted{info: Info{Kind: "takedown"}, script: idle}
	hung := &scripted{info: Info{Kind: "schedule:slow", Timeout: time.Hour}, script: func(ctx context.Context, _ int64) (Result, error) {
		<-ctx.Done()
		return Result{}, ctx.Err()
	}}
	source := &scripted{info: Info{Kind: "publish"}, script: func(context.Context, int64) (Result, error) {
		if follower.passes.Load() == 0 || bystander.passes.Load() == 0 {
			return Result{Wait: time.Millisecond}, nil
		}
		return Result{Done: 1, Wait: time.Hour}, nil
	}}
	stop := start(t, db, hung, source, follower, bystander)
	dbtest.Eventually(t, "the follower is woken", func() bool { return follower.passes.Load() == 2 })
	stop()
	if n := bystander.passes.Load(); n != 1 {
		t.Errorf("a task that follows no events made %d passes, want 1", n)
	}
}

func TestDrainFinishesEveryTaskThenDelivers(t *testing.T) {
	db, _ := dbtest.New(t)
	source := &scripted{info: Info{Kind: "publish"}, script: func(ctx context.Context, n int64) (Result, error) {
		if n < 4 {
			return Result{Done: 1}, nil
		}
		return idle(ctx, n)
	}}
	slow := &scripted{info: Info{Kind: "schedule:slow", Timeout: time.Millisecond}, script: func(ctx context.Context, _ int64) (Result, error) {
		<-ctx.Done()
		return Result{}, ctx.Err()
	}}
	var seen int64
	sink := &scripted{info: Info{Kind: "deliver:a", FollowsEvents: true}, script: func(context.Context, int64) (Result, error) {
		seen = source.passes.Load()
		return Result{Outage: errors.New("down"), Wait: time.Hour}, nil
	}}
	err := New(db, slog.New(slog.DiscardHandler), ignore, sink, slow, source).Drain(t.Context())
	if err == nil || err.Error() != "schedule:slow: the pass took over 1ms: context deadline exceeded" {
		t.Errorf("got %v, want only the timeout", err)
	}
	if seen != 4 {
		t.Errorf("the sink ran after %d of the source's 4 passes", seen)
	}
}

func TestDrainDeliversWhatOneSinkLeavesForAnother(t *testing.T) {
	db, _ := dbtest.New(t)
	follower := func(name string, script func(n int64) Result) *scripted {
		return &scripted{info: Info{Kind: name, FollowsEvents: true}, script: func(_ context.Context, n int64) (Result, error) { return script(n), nil }}
	}
	doneAt := func(pass int64) func(int64) Result {
		return func(n int64) Result {
			if n == pass {
				return Result{Done: 1, Wait: time.Hour}
			}
			return Result{Wait: time.Hour}
		}
	}
	pages, purge := follower("deliver:pages", doneAt(1)), follower("deliver:purge", doneAt(2))
	dead := follower("deliver:dead", func(int64) Result { return Result{Outage: errors.New("down"), Wait: time.Hour} })
	err := New(db, slog.New(slog.DiscardHandler), ignore, pages, purge, dead).Drain(t.Context())
	if err != nil || purge.passes.Load() != 3 || dead.passes.Load() != 1 {
		t.Errorf("%d passes of the purge and %d of the dead sink: %v", purge.passes.Load(), dead.passes.Load(), err)
	}
}

func TestOnlyAPassLongPastItsTimeoutIsStuck(t *testing.T) {
	loop := New(nil, slog.New(slog.DiscardHandler), ignore, &scripted{info: Info{Kind: "publish"}})
	for overdue, stuck := range map[time.Duration]bool{-time.Hour: false, 0: false, time.Hour: true} {
		pass, cancel := context.WithTimeout(t.Context(), -overdue)
		defer cancel()
		(*loop.runners.Load())[0].underWay.Store(&pass)
		if err := loop.Stuck(); (err != nil) != stuck {
			t.Errorf("%s past its timeout: got %v", overdue, err)
		}
	}
}

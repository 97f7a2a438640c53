package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
)

func TestACoverMakesAFewPassesOfOneKindAndLeavesTheDashboard(t *testing.T) {
	db, _ := pgtest.New(t)
	endless := &scripted{info: engine.Info{Kind: "publish"}, script: func(ctx context.Context, pass engine.Pass, n int64) (engine.Result, error) {
		if hinted := pass.Hinted(); hinted != (n == 1) {
			t.Errorf("pass %d: hinted is %v", n, hinted)
		}
		return engine.Result{Done: 2}, nil
	}}
	failing := &scripted{info: engine.Info{Kind: "publish"}, script: func(context.Context, engine.Pass, int64) (engine.Result, error) {
		return engine.Result{Done: 1}, errors.New("broken")
	}}
	other := &scripted{info: engine.Info{Kind: "takedown"}, script: idle}
	done, err := newRunner(db, slog.New(slog.DiscardHandler), ignore, endless, failing, other).Cover(t.Context(), "publish")
	if done != 7 || err == nil || other.passes.Load() != 0 {
		t.Errorf("%d done (%v), and %d passes of another kind", done, err, other.passes.Load())
	}
	pgtest.Want(t, db, 0, `SELECT count(last_error) FROM presstime.kind`)
}

func TestACoverOutlastsAChangeOfRoleButNotAReload(t *testing.T) {
	db, _ := pgtest.New(t)
	var ended bool
	long := &scripted{info: engine.Info{Kind: "schedule:long"}, script: func(ctx context.Context, _ engine.Pass, _ int64) (engine.Result, error) {
		<-ctx.Done()
		ended = true
		return engine.Result{}, ctx.Err()
	}}
	other := &scripted{info: engine.Info{Kind: "publish"}, script: idle}
	runner := newRunner(db, slog.New(slog.DiscardHandler), ignore, long, other)
	var covering sync.WaitGroup
	covering.Go(func() {
		if _, err := runner.Cover(t.Context(), "schedule:long"); err != nil {
			t.Errorf("being stopped is a fault: %v", err)
		}
	})
	defer covering.Wait()
	pgtest.Eventually(t, "the cover", func() bool { return long.passes.Load() == 1 })

	stop := run(t, runner)
	pgtest.Eventually(t, "the leader's first pass", func() bool { return other.passes.Load() == 1 })
	_, _ = runner.Cover(t.Context(), "schedule:long")
	_, _ = runner.Cover(t.Context(), "publish")
	if stop(); ended || long.passes.Load() != 1 || other.passes.Load() != 1 {
		t.Errorf("ended: %v, after %d and %d passes", ended, long.passes.Load(), other.passes.Load())
	}
	if runner.Remove(long); !ended {
		t.Error("a task that was replaced is still at work")
	}
}

func TestWakeReachesTheChosenKindsAndHurriesNoRetry(t *testing.T) {
	db, _ := pgtest.New(t)
	chosen := &scripted{info: engine.Info{Kind: "publish"}, script: func(ctx context.Context, pass engine.Pass, n int64) (engine.Result, error) {
		if hinted := pass.Hinted(); hinted != (n == 2) {
			t.Errorf("pass %d: hinted is %v", n, hinted)
		}
		return idle(ctx, engine.Pass{}, n)
	}}
	out := &scripted{info: engine.Info{Kind: "deliver:a"}, script: func(context.Context, engine.Pass, int64) (engine.Result, error) {
		return engine.Result{Outage: errors.New("down"), Wait: time.Hour}, nil
	}}
	other := &scripted{info: engine.Info{Kind: "takedown"}, script: idle}
	runner := newRunner(db, slog.New(slog.DiscardHandler), ignore, out, other, chosen)
	stop := run(t, runner)
	pgtest.Eventually(t, "a pass of each", func() bool { return chosen.passes.Load()+out.passes.Load()+other.passes.Load() == 3 })
	runner.Wake(func(kind engine.Kind) bool { return kind != "takedown" })
	pgtest.Eventually(t, "another pass", func() bool { return chosen.passes.Load() == 2 })
	if stop(); out.passes.Load() != 1 || other.passes.Load() != 1 {
		t.Errorf("%d passes of the sink that is out, and %d of a kind that was not chosen", out.passes.Load(), other.passes.Load())
	}
}

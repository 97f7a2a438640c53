package poll

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/presstime/presstime/internal/hint"
	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

func TestACoverMakesAFewPassesOfOneKindAndLeavesTheDashboard(t *testing.T) {
	db, _ := dbtest.New(t)
	endless := &scripted{info: Info{Kind: "publish"}, script: func(ctx context.Context, n int64) (Result, error) {
		if _, hinted := hint.At(ctx); hinted != (n == 1) {
			t.Errorf("pass %d: hinted is %v", n, hinted)
		}
		return Result{Done: 2}, nil
	}}
	failing := &scripted{info: Info{Kind: "publish"}, script: func(context.Context, int64) (Result, error) { return Result{Done: 1}, errors.New("broken") }}
	other := &scripted{info: Info{Kind: "takedown"}, script: idle}
	done, err := New(db, slog.New(slog.DiscardHandler), ignore, endless, failing, other).Cover(t.Context(), "publish")
	if done != 7 || err == nil || other.passes.Load() != 0 {
		t.Errorf("%d done (%v), and %d passes of another kind", done, err, other.passes.Load())
	}
	dbtest.Want(t, db, 0, `SELECT count(last_error) FROM presstime.kind`)
}

func TestACoverOutlastsAChangeOfRoleButNotAReload(t *testing.T) {
	db, _ := dbtest.New(t)
	var ended bool
	long := &scripted{info: Info{Kind: "schedule:long", Timeout: time.Hour}, script: func(ctx context.Context, _ int64) (Result, error) {
		<-ctx.Done()
		ended = true
		return Result{}, ctx.Err()
	}}
	other := &scripted{info: Info{Kind: "publish"}, script: idle}
	loop := New(db, slog.New(slog.DiscardHandler), ignore, long, other)
	var covering sync.WaitGroup
	covering.Go(func() {
		if _, err := loop.Cover(t.Context(), "schedule:long"); err != nil {
			t.Errorf("being stopped is a fault: %v", err)
		}
	})
	defer covering.Wait()
	dbtest.Eventually(t, "the cover", func() bool { return long.passes.Load() == 1 })

	stop := run(t, loop)
	dbtest.Eventually(t, "the leader's first pass", func() bool { return other.passes.Load() == 1 })
	_, _ = loop.Cover(t.Context(), "schedule:long")
	_, _ = loop.Cover(t.Context(), "publish")
	if stop(); ended || long.passes.Load() != 1 || other.passes.Load() != 1 {
		t.Errorf("ended: %v, after %d and %d passes", ended, long.passes.Load(), other.passes.Load())
	}
	if loop.Replace(other); !ended {
		t.Error("a task that was replaced is still at work")
	}
}

func TestWakeReachesTheChosenKindsAndHurriesNoRetry(t *testing.T) {
	db, _ := dbtest.New(t)
	chosen := &scripted{info: Info{Kind: "publish"}, script: func(ctx context.Context, n int64) (Result, error) {
		if _, hinted := hint.At(ctx); hinted != (n == 2) {
			t.Errorf("pass %d: hinted is %v", n, hinted)
		}
		return idle(ctx, n)
	}}
	out := &scripted{info: Info{Kind: "deliver:a"}, script: func(context.Context, int64) (Result, error) {
		return Result{Outage: errors.New("down"), Wait: time.Hour}, nil
	}}
	other := &scripted{info: Info{Kind: "takedown"}, script: idle}
	loop := New(db, slog.New(slog.DiscardHandler), ignore, out, other, chosen)
	stop := run(t, loop)
	dbtest.Eventually(t, "a pass of each", func() bool { return chosen.passes.Load()+out.passes.Load()+other.passes.Load() == 3 })
	loop.Wake(func(kind string) bool { return kind != "takedown" })
	dbtest.Eventually(t, "another pass", func() bool { return chosen.passes.Load() == 2 })
	if stop(); out.passes.Load() != 1 || other.passes.Load() != 1 {
		t.Errorf("%d passes of the sink that is out, and %d of a kind that was not chosen", out.passes.Load(), other.passes.Load())
	}
}

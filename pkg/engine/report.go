package engine

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	// repeatEvery is how often a fault that lasts is logged again, and how often a healthy kind
	// clears the dashboard of an error that another poller may have left.
	repeatEvery  = time.Minute
	storeTimeout = 2 * time.Second
)

// report tells the log and the dashboard how a kind fares. An idle, healthy kind says nothing.
type report struct {
	db   *pg.DB
	log  *slog.Logger
	kind string

	// writing is held during a write to the dashboard. Only a failing task waits for it.
	writing sync.Mutex

	mu           sync.Mutex
	failing      []*runner // the kind is well only when all of its tasks are
	failingSince time.Time
	loggedAt     time.Time
	clearedAt    time.Time // when the dashboard was last known to show no error
	clearDue     bool      // the kind is well, and the dashboard may not say so yet
}

// forget drops a task that has stopped: if it runs again it may only skip, and so never report that it is well.
// It also forgets what the dashboard shows, as another replica may write to it meanwhile.
func (r *report) forget(task *runner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failing = slices.DeleteFunc(r.failing, func(other *runner) bool { return other == task })
	r.clearedAt, r.clearDue = time.Time{}, false
}

func (r *report) work(result Result) {
	if len(result.Lateness) > 0 {
		late := time.Duration(slices.Max(result.Lateness) * float64(time.Second))
		r.log.Info("done", "jobs", result.Done, "lateness", late.Round(100*time.Microsecond).String())
	} else if result.Done > 0 {
		r.log.Info("done", "jobs", result.Done)
	}
	if result.Expired > 0 {
		r.log.Warn("skipped, as older than expire_after", "jobs", result.Expired)
	}
	if result.Failed > 0 {
		r.log.Warn("attempts failed; the view presstime.jobs has the causes", "jobs", result.Failed)
	}
}

// health reports how a task's pass went.
func (r *report) health(ctx context.Context, task *runner, fault error) {
	r.note(task, fault)
	if fault == nil {
		r.clearIfDue(ctx)
		return
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	r.store(ctx, fault.Error())
}

// note keeps track of the failing tasks, and logs when the kind fails and recovers.
func (r *report) note(task *runner, fault error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failing = slices.DeleteFunc(r.failing, func(other *runner) bool { return other == task })
	if fault != nil {
		r.failing = append(r.failing, task)
		r.clearedAt, r.clearDue = time.Time{}, false
		if r.failingSince.IsZero() {
			r.failingSince = time.Now()
		}
		if time.Since(r.loggedAt) >= repeatEvery {
			r.loggedAt = time.Now()
			r.log.Error("pass failed", "error", fault)
		}
	} else if len(r.failing) == 0 {
		r.clearDue = time.Since(r.clearedAt) >= repeatEvery
		if !r.failingSince.IsZero() {
			r.log.Info("working again", "after", time.Since(r.failingSince).Round(time.Millisecond).String())
			r.failingSince, r.loggedAt = time.Time{}, time.Time{}
		}
	}
}

// clearIfDue writes in the background: it shares its connections with every other kind, so no job waits for it.
// If another write is under way, or this one fails, the next call tries again.
func (r *report) clearIfDue(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.clearDue || !r.writing.TryLock() {
		return
	}
	go func() {
		defer r.writing.Unlock()
		cleared := r.store(ctx, "")
		r.mu.Lock()
		defer r.mu.Unlock()
		if cleared && r.clearDue {
			r.clearedAt, r.clearDue = time.Now(), false
		}
	}()
}

// wait waits for a write that is under way.
func (r *report) wait() {
	r.writing.Lock()
	defer r.writing.Unlock()
}

// store is best effort: often the database is the very thing that is down.
func (r *report) store(ctx context.Context, message string) bool {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err := r.db.ExecContext(ctx, `
		UPDATE presstime.kind SET last_error = nullif($2, '')
		FROM set_config('synchronous_commit', 'off', true) -- the error may be that a standby is away
		WHERE kind = $1 AND last_error IS DISTINCT FROM nullif($2, '')`, r.kind, pg.Text(message))
	return err == nil
}

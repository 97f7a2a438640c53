package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 2 * time.Second

	// stuckAfter is how far a pass may outlive its timeout before the process counts as wedged.
	stuckAfter = 30 * time.Second

	// hintRest keeps hints that lead to nothing from taking over a fifth of a task's time.
	hintRest = 4
)

// Observer hears of every pass. It is called from several goroutines.
type Observer func(kind string, result Result, took time.Duration, err error)

// Loop runs each of its tasks in a goroutine of its own, so that none delays another.
type Loop struct {
	db      *pg.DB
	log     *slog.Logger
	observe Observer
	runners atomic.Pointer[[]*runner]

	mu      sync.Mutex // held while runners start and stop
	reports map[string]*report
	start   func(*runner) // nil unless Run is under way
}

// NewLoop returns a loop over tasks.
func NewLoop(db *pg.DB, log *slog.Logger, observe Observer, tasks ...Task) *Loop {
	l := &Loop{db: db, log: log, observe: observe, reports: map[string]*report{}}
	runners := make([]*runner, len(tasks))
	for i, task := range tasks {
		runners[i] = l.newRunner(task)
	}
	l.runners.Store(&runners)
	return l
}

func (l *Loop) newRunner(task Task) *runner {
	info := task.Info()
	if l.reports[info.Kind] == nil {
		l.reports[info.Kind] = &report{db: l.db, log: l.log.With("kind", info.Kind), kind: info.Kind}
	}
	r := &runner{task: task, info: info, observe: l.observe, wake: make(chan struct{}, 1), turn: semaphore.NewWeighted(1), report: l.reports[info.Kind]}
	r.inLoop, r.remove = context.WithCancel(context.Background())
	return r
}

// Run works until ctx ends, and returns when every pass has. It can then be called again.
func (l *Loop) Run(ctx context.Context) {
	l.mu.Lock()
	l.start = func(r *runner) {
		own, cancel := context.WithCancelCause(ctx)
		var running sync.WaitGroup
		running.Go(func() { l.repeat(own, r) })
		// Run can see the end of ctx before own does, and a task needs its cause.
		r.cancel, r.wait = func() { cancel(context.Cause(ctx)) }, running.Wait
	}
	for _, r := range *l.runners.Load() {
		l.start(r)
	}
	l.mu.Unlock()

	<-ctx.Done()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stop(*l.runners.Load())
	l.start = nil
}

// Replace gives the loop other tasks, which have to be comparable. Those that it has already go on
// undisturbed. Those that it no longer has are cancelled, and have ended before the new ones start.
func (l *Loop) Replace(tasks ...Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var runners, added []*runner
	removed := slices.Clone(*l.runners.Load())
	for _, task := range tasks {
		if i := slices.IndexFunc(removed, func(r *runner) bool { return r.task == task }); i >= 0 {
			runners = append(runners, removed[i])
			removed = slices.Delete(removed, i, i+1)
		} else {
			added = append(added, l.newRunner(task))
		}
	}
	l.runners.Store(new(append(runners, added...)))
	for _, r := range removed {
		r.remove()
	}
	if l.start != nil {
		l.stop(removed)
	}
	for _, r := range removed {
		_ = r.turn.Acquire(context.Background(), 1) // a cover may have it
	}
	for _, r := range added {
		if l.start != nil {
			l.start(r)
		}
	}
}

func (*Loop) stop(runners []*runner) {
	for _, r := range runners {
		r.cancel()
	}
	for _, r := range runners {
		r.wait()
	}
	for _, r := range runners {
		r.report.forget(r)
	}
}

func (l *Loop) repeat(ctx context.Context, r *runner) {
	if r.turn.Acquire(ctx, 1) != nil { // a cover goes on to its end
		return
	}
	defer r.turn.Release(1)
	defer r.report.wait()
	backoff := minBackoff
	for ctx.Err() == nil {
		passCtx, hintedAt, start := ctx, r.hintedAt.Swap(nil), time.Now()
		if hintedAt != nil {
			passCtx = MarkHint(ctx, *hintedAt)
		}
		result, err := r.pass(passCtx)
		wait, wake := result.Wait, r.wake
		if result.Done+result.Failed > 0 {
			l.wakeFollowers(r.info.Kind)
		} else if hintedAt != nil {
			rest := min(hintRest*time.Since(start), wait)
			pg.Sleep(ctx, rest)
			wait -= rest
		}
		if err != nil {
			wait, backoff = backoff, min(2*backoff, maxBackoff)
		} else {
			backoff = minBackoff
		}
		if err != nil || result.Outage != nil {
			wake = nil // new work is no reason to hurry a retry
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(wait):
		}
	}
}

// Wake has the tasks of some kinds look for work at once, if Run is under way.
func (l *Loop) Wake(chosen func(kind string) bool) {
	now := time.Now()
	for _, r := range *l.runners.Load() {
		if chosen(r.info.Kind) {
			r.hintedAt.Store(&now)
			r.rouse()
		}
	}
}

func (l *Loop) wakeFollowers(source string) {
	for _, r := range *l.runners.Load() {
		if r.info.FollowsEvents && r.info.Kind != source {
			r.rouse()
		}
	}
}

// Drain runs every task until it has nothing more due, and then those that follow events, to deliver
// what the others caused, and what they cause among themselves. A task whose pass fails stops no other.
func (l *Loop) Drain(ctx context.Context) error {
	ctx = MarkDrain(ctx)
	var sources, followers []*runner
	for _, r := range *l.runners.Load() {
		if r.info.FollowsEvents {
			followers = append(followers, r)
		} else {
			sources = append(sources, r)
		}
	}
	_, _, err := drainAll(ctx, sources)
	for worked := true; worked; {
		var followersErr error
		followers, worked, followersErr = drainAll(ctx, followers)
		err = errors.Join(err, followersErr)
	}
	return err
}

// drainAll returns the runners that met no error or outage, and whether any did or failed a job.
func drainAll(ctx context.Context, runners []*runner) (healthy []*runner, worked bool, err error) {
	results, errs := make([]Result, len(runners)), make([]error, len(runners))
	var wg sync.WaitGroup
	for i, r := range runners {
		wg.Go(func() { results[i], errs[i] = r.drain(ctx) })
	}
	wg.Wait()
	for i, result := range results {
		if worked = worked || result.Done+result.Failed > 0; errs[i] == nil && result.Outage == nil {
			healthy = append(healthy, runners[i])
		}
	}
	return healthy, worked, errors.Join(errs...)
}

// Stuck returns an error if a pass has long outlived its timeout. An outage never causes that.
func (l *Loop) Stuck() error {
	for _, r := range *l.runners.Load() {
		pass := r.underWay.Load()
		if pass == nil {
			continue
		}
		if deadline, _ := (*pass).Deadline(); time.Since(deadline) > stuckAfter {
			return fmt.Errorf("a pass of %s is %s past its timeout", r.info.Kind, time.Since(deadline).Round(time.Second))
		}
	}
	return nil
}

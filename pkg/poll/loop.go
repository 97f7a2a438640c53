package poll

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/database"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 2 * time.Second

	// stuckAfter is how far a pass may outlive its timeout before the process counts as wedged.
	stuckAfter = 30 * time.Second
)

// Observer hears of every pass. It is called from several goroutines.
type Observer func(kind string, result Result, took time.Duration, err error)

// Loop runs each of its tasks in a goroutine of its own, so that none delays another.
type Loop struct {
	runners []*runner
}

// New returns a loop over tasks.
func New(db *database.DB, log *slog.Logger, observe Observer, tasks ...Task) *Loop {
	l := &Loop{}
	reports := map[string]*report{}
	for _, task := range tasks {
		info := task.Info()
		if reports[info.Kind] == nil {
			reports[info.Kind] = &report{db: db, log: log.With("kind", info.Kind), kind: info.Kind}
		}
		l.runners = append(l.runners, &runner{
			task: task, info: info, observe: observe,
			wake:   make(chan struct{}, 1),
			report: reports[info.Kind],
		})
	}
	return l
}

// Run works until ctx ends, and returns when every pass has. It can then be called again.
func (l *Loop) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, r := range l.runners {
		wg.Go(func() { l.repeat(ctx, r) })
	}
	wg.Wait()
}

func (l *Loop) repeat(ctx context.Context, r *runner) {
	r.report.reset()
	defer r.report.wait()
	backoff := minBackoff
	for ctx.Err() == nil {
		result, err := r.pass(ctx)
		if result.Done+result.Failed > 0 {
			l.wakeFollowers(r.info.Kind)
		}
		wait, wake := result.Wait, r.wake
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

func (l *Loop) wakeFollowers(source string) {
	for _, r := range l.runners {
		if r.info.FollowsEvents && r.info.Kind != source {
			select {
			case r.wake <- struct{}{}:
			default:
			}
		}
	}
}

// Drain runs every task until it has nothing more due, and then those that follow events, to
// deliver what the others caused. A task whose pass fails stops no other.
func (l *Loop) Drain(ctx context.Context) error {
	errs := make([]error, len(l.runners))
	for _, followers := range []bool{false, true} {
		var wg sync.WaitGroup
		for i, r := range l.runners {
			if r.info.FollowsEvents == followers {
				wg.Go(func() { errs[i] = r.drain(ctx) })
			}
		}
		wg.Wait()
	}
	return errors.Join(errs...)
}

// Stuck returns an error if a pass has long outlived its timeout. An outage never causes that.
func (l *Loop) Stuck() error {
	for _, r := range l.runners {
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

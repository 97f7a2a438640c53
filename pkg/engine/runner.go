package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/presstime/presstime/pkg/pg"
)

// runner makes the passes of one task.
type runner struct {
	task     Task
	info     Info
	observe  Observer
	report   *report
	wake     chan struct{}
	hintedAt atomic.Pointer[time.Time]       // the latest hint that no pass has been told of
	underWay atomic.Pointer[context.Context] // of the pass, if there is one
	turn     *semaphore.Weighted             // held by its goroutine in the loop, or by a cover

	inLoop context.Context // until it is replaced
	remove func()

	cancel, wait func() // for its goroutine, while the loop runs
}

func (r *runner) rouse() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// pass makes one pass of the task, and tells the dashboard how it went.
func (r *runner) pass(ctx context.Context) (Result, error) {
	result, err := r.work(ListenForHealth(ctx, func() { r.report.health(ctx, r, nil) }))
	if result.Skipped {
		r.report.clearIfDue(ctx) // the kind's other tasks may sleep for minutes
	} else if ctx.Err() == nil {
		r.report.health(ctx, r, cmp.Or(err, result.Outage))
	}
	return result, err
}

// work makes a pass, and tells only the log and the observer.
func (r *runner) work(ctx context.Context) (Result, error) {
	start := time.Now()
	bounded, cancel := pg.After(ctx, r.info.timeout())
	r.underWay.Store(&bounded)
	defer r.underWay.Store(nil)

	result, err := r.task.Pass(bounded)
	if err != nil && bounded.Err() != nil {
		err = fmt.Errorf("the pass took over %s: %w", r.info.timeout(), err)
	}
	cancel()
	if result.Skipped {
		return result, err
	}
	took := time.Since(start)
	for i, seconds := range result.Lateness {
		result.Lateness[i] = max(seconds, 0) // the database's clock may have gone back since the job fell due
	}

	r.report.work(result)
	if ctx.Err() != nil { // being stopped is no fault
		r.observe(r.info.Kind, result, took, nil)
		return result, ctx.Err()
	}
	r.observe(r.info.Kind, result, took, err)
	return result, err
}

// drain returns the counts of all its passes, and the outage of the last.
func (r *runner) drain(ctx context.Context) (total Result, err error) {
	defer r.report.wait()
	for {
		result, err := r.pass(ctx)
		total = Result{Done: total.Done + result.Done, Failed: total.Failed + result.Failed, Outage: result.Outage}
		if err != nil {
			return total, fmt.Errorf("%s: %w", r.info.Kind, err)
		}
		if result.Wait > 0 {
			return total, nil
		}
	}
}

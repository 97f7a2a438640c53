package poll

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/presstime/presstime/internal/health"
	"github.com/presstime/presstime/internal/timeout"
)

// runner makes the passes of one task.
type runner struct {
	task     Task
	info     Info
	observe  Observer
	report   *report
	wake     chan struct{}
	underWay atomic.Pointer[context.Context] // of the pass, if there is one

	cancel, wait func() // for its goroutine, while the loop runs
}

func (r *runner) pass(ctx context.Context) (Result, error) {
	start := time.Now()
	bounded, cancel := timeout.After(ctx, r.info.timeout())
	r.underWay.Store(&bounded)
	defer r.underWay.Store(nil)

	result, err := r.task.Pass(health.Listen(bounded, func() { r.report.health(ctx, r, nil) }))
	if err != nil && bounded.Err() != nil {
		err = fmt.Errorf("the pass took over %s: %w", r.info.timeout(), err)
	}
	cancel()
	if result.Skipped {
		r.report.clearIfDue(ctx) // the kind's other tasks may sleep for minutes
		return result, err
	}
	took := time.Since(start)

	r.report.work(result)
	if ctx.Err() != nil { // being stopped is no fault
		r.observe(r.info.Kind, result, took, nil)
		return result, ctx.Err()
	}
	r.observe(r.info.Kind, result, took, err)
	r.report.health(ctx, r, cmp.Or(err, result.Outage))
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

package poll

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// runner makes the passes of one task.
type runner struct {
	task     Task
	info     Info
	observe  Observer
	report   *report
	wake     chan struct{}
	deadline atomic.Pointer[time.Time] // of the pass under way
}

func (r *runner) pass(ctx context.Context) (Result, error) {
	start := time.Now()
	deadline := start.Add(r.info.timeout())
	r.deadline.Store(&deadline)
	defer r.deadline.Store(nil)

	bounded, cancel := context.WithDeadline(ctx, deadline)
	result, err := r.task.Pass(bounded)
	if err != nil && bounded.Err() != nil {
		err = fmt.Errorf("the pass took over %s: %w", r.info.timeout(), err)
	}
	cancel()
	if result.Skipped {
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

func (r *runner) drain(ctx context.Context) error {
	for {
		result, err := r.pass(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", r.info.Kind, err)
		}
		if result.Wait > 0 {
			return nil
		}
	}
}

package engine

import (
	"cmp"
	"context"
	"time"
)

// ProbeTimeout bounds a probe of Presstime's own tables and indexes.
const ProbeTimeout = 10 * time.Second

// Found is what a probe saw.
type Found struct {
	Due     bool
	Retries []string // the keys of failed rows whose wait is over
	NextIn  *float64 // seconds until the next job is due, if that is known
}

// Steps are a kind's part in a pass.
type Steps struct {
	Probe func(context.Context) (Found, error)

	// Work is called if something is due. It may set Wait, to hold the next pass back.
	Work func(context.Context, Pass) (Outcome, error)

	// Retry does Found.Retries, at the same time as the other steps.
	Retry func(ctx context.Context, mode Mode, keys []string) (Outcome, error)

	// Idle is how long to sleep when nothing could be done, unless a job falls due sooner.
	Idle func() time.Duration
}

// Pass probes, does what is due, and says how long to sleep.
func (s Steps) Pass(ctx context.Context, pass Pass) (Result, error) {
	found, err := s.Probe(ctx)
	if err != nil {
		return Result{}, err
	}
	if len(found.Retries) > 0 {
		return s.retryBeside(ctx, pass, found)
	}
	return s.work(ctx, pass, found)
}

func (s Steps) work(ctx context.Context, pass Pass, found Found) (Result, error) {
	probed := time.Now()
	if found.Due {
		if outcome, err := s.Work(ctx, pass); err != nil || outcome.progressed() || outcome.More || outcome.Wait > 0 {
			return outcome.Result, err
		}
		// What is due is locked by someone else. Sleeping keeps the loop from spinning.
	}
	wait := max(s.Idle(), time.Microsecond) // zero would say that more is due
	if found.NextIn != nil && *found.NextIn < (wait+time.Since(probed)).Seconds() {
		wait = max(time.Duration(*found.NextIn*float64(time.Second))-time.Since(probed), 0)
	}
	return Result{Wait: wait}, nil
}

// retryBeside goes on with other rows for as long as the retries take, so that a slow one delays none.
func (s Steps) retryBeside(ctx context.Context, pass Pass, found Found) (Result, error) {
	var retried Outcome
	var retryErr error
	finished := make(chan struct{})
	go func(keys []string) {
		defer close(finished)
		retried, retryErr = s.Retry(ctx, Retry, keys)
	}(found.Retries)

	total, err := s.work(ctx, pass, found)
	wake := time.Now().Add(total.Wait)
	for err == nil && sleptUntil(wake, finished) {
		var result Result
		if found, err = s.Probe(ctx); err == nil {
			result, err = s.work(ctx, pass, found)
		}
		total.Add(result)
		total.Wait, wake = result.Wait, time.Now().Add(result.Wait)
	}
	<-finished

	total.Add(retried.Result)
	if retried.progressed() || retried.More {
		total.Wait = 0
	} else if total.Wait > 0 {
		total.Wait = max(time.Until(wake), time.Microsecond)
	}
	return total, cmp.Or(err, retryErr)
}

// sleptUntil is false if interrupt was closed first.
func sleptUntil(wake time.Time, interrupt <-chan struct{}) bool {
	select {
	case <-interrupt:
		return false
	case <-time.After(time.Until(wake)):
		return true
	}
}

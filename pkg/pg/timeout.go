package pg

import (
	"context"
	"errors"
	"sync"
	"time"
)

// This file has time limits that do not count the wait for a connection.

type limitKey struct{}

// limit is a context that ends when its time is used up.
type limit struct {
	context.Context
	outer *limit

	mu       sync.Mutex
	timer    *time.Timer
	deadline time.Time
	pauses   int
	pausedAt time.Time
}

// After is context.WithTimeout, except that its clock stands still during a Pause.
func After(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	l := &limit{Context: ctx, outer: innermost(parent), deadline: time.Now().Add(d)}
	l.timer = time.AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return l, func() {
		l.timer.Stop()
		cancel(nil)
	}
}

// StatementTimeout bounds a statement that the server ends after d, in case its connection has gone silent. 0 is no limit.
func StatementTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if d == 0 {
		return parent, func() {}
	}
	return After(parent, d+2*time.Second)
}

// Stopwatch returns a function that tells the time since, without the pauses under ctx.
func Stopwatch(parent context.Context) (ctx context.Context, stop func() time.Duration) {
	const never = 100 * 365 * 24 * time.Hour
	ctx, cancel := After(parent, never)
	return ctx, func() time.Duration {
		defer cancel()
		return never - time.Until(innermost(ctx).own())
	}
}

// Pause stops the clock of every limit that ctx is under, until resume is called.
func Pause(ctx context.Context) (resume func()) {
	for l := innermost(ctx); l != nil; l = l.outer {
		l.pause()
	}
	return func() {
		for l := innermost(ctx); l != nil; l = l.outer {
			l.resume()
		}
	}
}

func innermost(ctx context.Context) *limit {
	l, _ := ctx.Value(limitKey{}).(*limit)
	return l
}

func (l *limit) pause() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pauses++; l.pauses == 1 {
		l.timer.Stop()
		l.pausedAt = time.Now()
	}
}

func (l *limit) resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pauses--; l.pauses == 0 && l.Context.Err() == nil {
		l.deadline = l.deadline.Add(time.Since(l.pausedAt))
		l.timer.Reset(time.Until(l.deadline))
	}
}

// own is the deadline of this limit alone. It moves on during a pause.
func (l *limit) own() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pauses > 0 {
		return l.deadline.Add(time.Since(l.pausedAt))
	}
	return l.deadline
}

func (l *limit) Deadline() (time.Time, bool) {
	deadline := l.own()
	if outer, bounded := l.Context.Deadline(); bounded && outer.Before(deadline) {
		return outer, true
	}
	return deadline, true
}

func (l *limit) Err() error {
	err := l.Context.Err()
	if err != nil && errors.Is(context.Cause(l.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

func (l *limit) Value(k any) any {
	if k == (limitKey{}) {
		return l
	}
	return l.Context.Value(k)
}

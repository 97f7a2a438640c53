// Package engine runs tasks: it wakes them, bounds their passes, backs off when they fail and
// reports how they fare. What is due, and whether its kind is paused, each task asks the
// database in its own statements.
package engine

import (
	"context"
	"time"
)

// Task is one kind of recurring work. Its passes never overlap within one Loop. One may come sooner than it was asked for.
type Task interface {
	Info() Info

	// Pass does a bounded amount of what is due. An error means that the pass could not be made;
	// the result then still counts what it had committed.
	Pass(ctx context.Context) (Result, error)
}

// Info tells a Loop how to run a task.
type Info struct {
	// Kind is the task's row in the dashboard. Tasks may share one.
	Kind string

	// Timeout bounds a pass, not counting its waits for a connection. Zero is a minute.
	Timeout time.Duration

	// FollowsEvents has the task woken whenever another kind has done or failed something.
	FollowsEvents bool
}

// Result is what a pass did, and when the next one is wanted.
type Result struct {
	Done   int // jobs committed
	Failed int // attempts that failed

	// Expired counts the deliveries that were skipped as too old.
	Expired int

	// Lateness has the seconds by which the jobs done were late.
	Lateness []float64

	// Wait is the time until the next pass. Zero says that more is due now.
	Wait time.Duration

	// Outage is trouble at a destination. It is logged and shown like a failed pass, but the task
	// paces itself with Wait, and Drain does not fail.
	Outage error

	// Skipped says that the task knew it had nothing to do, without looking. That counts as no pass.
	Skipped bool
}

// Add counts other's work into r.
func (r *Result) Add(other Result) {
	r.Done += other.Done
	r.Failed += other.Failed
	r.Expired += other.Expired
	r.Lateness = append(r.Lateness, other.Lateness...)
}

func (i Info) timeout() time.Duration {
	if i.Timeout == 0 {
		return time.Minute
	}
	return i.Timeout
}

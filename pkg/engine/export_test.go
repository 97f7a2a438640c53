package engine

import (
	"context"
	"time"
)

// The tests that use a database are outside the package, as pgtest imports it.

type QueueLook = queueLook

func (s *Standby) Look(ctx context.Context, last time.Time) ([]QueueLook, error) {
	return s.look(ctx, last)
}

// Set gives the runner tasks with no registry.
func (r *Runner) Set(tasks ...Task) {
	var loops []*loop
	for _, task := range tasks {
		loops = append(loops, r.loopOf(task))
	}
	r.replace(loops)
}

// BeginPassAt has the first task seem to be in a pass.
func (r *Runner) BeginPassAt(at time.Time) { (*r.loops.Load())[0].passBegan.Store(&at) }

// AgeReports has each kind's latest write to the dashboard seem so much older.
func (r *Runner) AgeReports(by time.Duration) {
	for _, h := range r.health {
		h.shownAt = h.shownAt.Add(-by)
	}
}

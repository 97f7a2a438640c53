package deadline

import (
	"context"
	"time"

	"github.com/presstime/presstime/pkg/engine"
)

const (
	maxBatch     = 2000
	batchTimeout = 30 * time.Second
	probeTimeout = 5 * time.Minute // it may have to read a whole table

	// passLength is about how long one pass works on a backlog before it reports its progress.
	passLength = time.Second
)

// Pass implements engine.Task.
func (r *Rule) Pass(ctx context.Context, pass engine.Pass) (engine.Result, error) {
	if r.plan == nil || r.plan.SkipsUnreadable && !r.pace.hasFailures && time.Since(r.unreadableAt) > time.Minute {
		p, err := r.prepare(ctx)
		if err == nil && p.Notifies() {
			err = r.noteKeyForm(ctx, p)
		}
		if err != nil {
			return engine.Result{}, err
		}
		r.plan, r.pace, r.backlog = p, newPace(p), nil
	}
	if pass.Term != r.term && r.backlog != nil { // another replica is likely to have finished it
		r.backlog, r.pace = nil, newPace(r.plan)
	}
	r.term, r.pace.pollAt = pass.Term, earlier(r.pace.pollAt, pass.HintedAt)
	idle := func() time.Duration { return r.pace.wait(time.Now()) }
	result, err := engine.Steps{Probe: r.find, Work: r.drain, Retries: r.retries, Idle: idle}.Pass(ctx, pass)
	if r.plan.mayHaveUnreadable(err) {
		err = r.parkUnreadable(ctx, &result, err)
	}
	if err != nil { // the table may have been altered
		r.plan = nil
	}
	result.Outage = r.unheard
	return result, err
}

// find probes, unless a drain is under way or rows that it saw coming are due.
func (r *Rule) find(ctx context.Context) (engine.Found, error) {
	if r.backlog != nil {
		return engine.Found{Due: true}, nil
	}
	if keys := r.pace.arrived(); keys != nil {
		r.backlog = &backlog{expected: len(keys), byKeys: true, pending: keys, listedAll: true}
		return engine.Found{Due: true, NextIn: new(0.0)}, nil // if none of them is claimed, a probe follows at once
	}
	found, err := r.probe(ctx)
	if r.unheard = nil; err != nil {
		return engine.Found{}, err
	}
	if found.Paused {
		if again, err := r.whileStopped(ctx); !again {
			return engine.Found{}, err
		}
		r.pace = newPace(r.plan)
		return engine.Found{NextIn: new(0.0)}, nil
	}
	var again *float64
	if found.Pruned == mostPruned || found.Dropped > 0 && r.def.Notifies() { // there is more to prune, or a reminder to retry
		again, r.pace.pollAt, r.pace.sweepAt = new(0.0), time.Time{}, time.Time{}
	}
	if found.Due > 0 {
		r.backlog = &backlog{seen: found, from: engine.Cursor{Value: found.First}, expected: found.Due, byKeys: r.def.Notifies()}
	}
	return engine.Found{Due: found.Due > 0, Retries: found.Retries, NextIn: again}, nil
}

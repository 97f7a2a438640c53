package deadline

import (
	"cmp"
	"context"
	"time"

	"github.com/presstime/presstime/internal/batch"
	"github.com/presstime/presstime/pkg/poll"
)

const (
	maxBatch     = 2000
	batchTimeout = 30 * time.Second

	// passLength is about how long one pass works on a backlog before it reports its progress.
	passLength = time.Second
)

// backlog is a drain under way.
type backlog struct {
	seen     probe
	from     batch.Cursor
	expected int // rows that the probe saw, and that are not accounted for yet
}

// Pass implements poll.Task.
func (r *Rule) Pass(ctx context.Context) (poll.Result, error) {
	if r.plan == nil {
		p, err := r.prepare(ctx)
		if err != nil {
			return poll.Result{}, err
		}
		r.plan, r.pace = p, pace{interval: cmp.Or(r.interval, p.defaultInterval()), ordered: !p.IsText()}
	}
	idle := func() time.Duration { return r.pace.wait(time.Now()) }
	result, err := batch.Steps{Probe: r.find, Work: r.drain, Retry: r.retries.Retry, Idle: idle}.Pass(ctx)
	if err != nil { // the table may have been altered
		r.plan, r.backlog = nil, nil
	}
	return result, err
}

// find probes, unless a drain is under way.
func (r *Rule) find(ctx context.Context) (batch.Found, error) {
	if r.backlog != nil {
		return batch.Found{Due: true}, nil
	}
	found, err := r.probe(ctx)
	if err != nil || found.Paused {
		return batch.Found{}, err
	}
	if found.Due > 0 {
		r.backlog = &backlog{seen: found, from: batch.Cursor{Value: found.First}, expected: found.Due}
	}
	return batch.Found{Due: found.Due > 0, Retries: found.Retries}, nil
}

// drain uses one connection, so a backlog leaves the rest of the database to articles.
func (r *Rule) drain(ctx context.Context) (batch.Outcome, error) {
	outcome, err := r.fresh.Drain(ctx, r.backlog.from, 1, passLength)
	r.backlog.from = outcome.Next
	r.backlog.expected -= outcome.Done + outcome.Failed
	if err != nil || outcome.More {
		return outcome, err
	}
	ended := r.backlog
	r.backlog = nil
	if ended.expected > 0 { // rows were locked or deferred
		r.pace.soon(time.Now())
	} else if ended.seen.whole {
		_, err = r.db.ExecContext(ctx, `UPDATE presstime.kind SET drained_at = greatest(drained_at, $2) WHERE kind = $1`, r.def.Kind(), ended.seen.Now)
	}
	return outcome, err
}

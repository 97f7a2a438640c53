package delivery

import (
	"context"
	"time"

	"github.com/presstime/presstime/pkg/engine"
)

// Tasks returns the outbox itself and, for pages and search, a task that removes a hidden article at once,
// beside any batch that is under way.
func (o *Outbox) Tasks() []engine.Task {
	if _, sendsAtOnce := o.sink.(keeper); !sendsAtOnce {
		return []engine.Task{o}
	}
	return []engine.Task{o, &removals{main: o, own: New(o.db, o.sink, o.cfg)}}
}

// removals works only at a hint, and makes only first attempts. Whatever it cannot do, or record, is left to the
// outbox, which then meets the same fault and reports it.
type removals struct{ main, own *Outbox }

func (r *removals) Info() engine.Info { return engine.Info{Kind: r.main.kind} }

func (r *removals) Pass(ctx context.Context, pass engine.Pass) (engine.Result, error) {
	const untilHinted = time.Hour
	nothing := engine.Result{Skipped: true, Wait: untilHinted}
	if !pass.Hinted() || !r.main.well.Load() {
		return nothing, nil
	}
	b := r.own.newLease()
	b.FreshOnly, b.RemovalsOnly = true, true
	if claimed := r.own.claim(ctx, b) == nil && len(b.Leased) > 0; !claimed {
		return nothing, nil
	}
	result, _ := r.own.deliver(ctx, b)
	result.Outage, result.Wait = nil, untilHinted
	return result, nil
}

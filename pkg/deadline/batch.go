package deadline

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
)

const (
	maxBatch = 2000

	batchTimeout = 30 * time.Second

	// lockTimeout is what one held row of another table can cost the rest of a batch, for each halving.
	lockTimeout = 50 * time.Millisecond

	// passLength is about how long one pass works on a backlog before it reports its progress.
	passLength = time.Second
)

// backlog is a drain under way. Carrying its place avoids reading dead index entries again and again.
type backlog struct {
	seen     probe
	from     string
	expected int // rows that the probe saw, and that are not accounted for yet
}

// selection is the rows of a batch: those with some keys, or the next from a place.
type selection struct {
	Only []string
	From string
	Few  bool // one batch will take all that is due
}

type outcome struct {
	Claimed  int             `db:"claimed"`
	Place    string          `db:"place"` // of the last row claimed
	Failed   int             `db:"failed"`
	Lateness pq.Float64Array `db:"lateness"`
}

// drain uses one connection, so a backlog leaves the rest of the database to articles.
func (r *Rule) drain(ctx context.Context, total *poll.Result) error {
	for start := time.Now(); time.Since(start) < passLength; {
		size, before, began := r.size.rows, total.Done+total.Failed, time.Now()
		last, err := r.batch(ctx, selection{From: r.backlog.from, Few: r.backlog.expected <= size}, total)
		r.size.note(last.Claimed, time.Since(began))
		if err != nil {
			return err
		}
		r.backlog.from = last.Place
		r.backlog.expected -= total.Done + total.Failed - before
		if last.Claimed < size || total.Done+total.Failed == before {
			return r.endDrain(ctx)
		}
	}
	return nil
}

func (r *Rule) endDrain(ctx context.Context) (err error) {
	if r.backlog.expected > 0 {
		r.pace.soon(time.Now())
	} else if r.backlog.seen.whole {
		_, err = r.db.ExecContext(ctx, `UPDATE presstime.kind SET drained_at = greatest(drained_at, $2) WHERE kind = $1`,
			r.def.Kind(), r.backlog.seen.Now)
	}
	r.backlog = nil
	return err
}

// batch expires the selected rows and, if one of them spoils that, all the others.
func (r *Rule) batch(ctx context.Context, rows selection, total *poll.Result) (outcome, error) {
	done, err := r.expire(ctx, rows, total)
	if !jobs.RowFault(err) && !jobs.Contention(err) {
		return done, err
	}
	type candidate struct {
		jobs.Row
		Place string `db:"place"`
	}
	candidates, err := query[candidate](ctx, r, candidatesScript, params{plan: r.plan, selection: rows, Limit: r.size.rows})
	if err != nil {
		return done, fmt.Errorf("list a batch that failed: %w", err)
	}
	suspects := make([]jobs.Row, len(candidates))
	for i, c := range candidates {
		suspects[i], done.Place, done.Claimed = c.Row, c.Place, i+1
	}
	failed, err := r.retry.Isolate(ctx, r.db, r.def.Kind(), suspects, func(keys []string) error {
		_, err := r.expire(ctx, selection{Only: keys}, total)
		return err
	})
	total.Failed += failed
	if err == nil && failed > 0 && rows.Only == nil { // they now count as retrying
		_, err = r.db.ExecContext(ctx, `
			UPDATE presstime.deadline SET due = greatest(due - $2, 0), oldest_due_at = CASE WHEN due > $2 THEN oldest_due_at END
			WHERE kind = $1`, r.def.Kind(), failed)
	}
	return done, err
}

func (r *Rule) expire(ctx context.Context, rows selection, total *poll.Result) (outcome, error) {
	claim, err := claimScript.Render(params{plan: r.plan, selection: rows, Limit: r.size.rows})
	if err != nil {
		return outcome{}, err
	}
	done, err := query[outcome](ctx, r, expireScript, params{plan: r.plan, Claim: claim, Poller: r.poller})
	if err != nil {
		return outcome{}, fmt.Errorf("expire a batch: %w", err)
	}
	total.Add(poll.Result{Done: len(done[0].Lateness), Failed: done[0].Failed, Lateness: done[0].Lateness})
	return done[0], nil
}

// query runs a script in the rule's zone.
func query[R, P any](ctx context.Context, r *Rule, script database.Script[P], p P) ([]R, error) {
	return database.Select[R](ctx, r.db, database.Limits{Lock: lockTimeout, Statement: batchTimeout, Zone: r.def.Zone}, script, p)
}

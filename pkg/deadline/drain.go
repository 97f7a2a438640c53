package deadline

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
)

// mostPending is how many keys of a backlog are held at once.
const mostPending = 100_000

var pendingScript = newScript(`
	SELECT coalesce(array_agg(key), '{}') AS keys, coalesce((array_agg(cursor))[count(*)], '') AS cursor
	FROM (SELECT {{.KeyText}}, {{template "cursor" .}} FROM {{.Relation}} WHERE {{template "claimable" .}} {{template "from_cursor" .}}) pending (key, cursor)
	WHERE {{.AtWork .Kind}}`)

// backlog is a drain under way.
type backlog struct {
	seen     probe
	from     engine.Cursor
	expected int // rows that the probe saw, and that are not accounted for yet

	byKeys    bool
	pending   []string // keys that have been listed, and not tried
	listedAll bool
}

// drain uses one connection, so a backlog leaves the rest of the database to articles.
func (r *Rule) drain(ctx context.Context, pass engine.Pass) (outcome engine.Outcome, err error) {
	if r.backlog.byKeys {
		outcome, err = r.drainByKeys(ctx, pass.Mode)
	} else {
		outcome, err = r.fresh.Drain(ctx, pass.Mode, r.backlog.from, 1, passLength)
	}
	r.backlog.from = outcome.Next
	r.backlog.expected -= max(outcome.Done+outcome.Failed, outcome.Claimed) // a reminder that is skipped is only claimed
	if err != nil || outcome.More {
		return outcome, err
	}
	ended := r.backlog
	r.backlog = nil
	if ended.expected > 0 { // rows were locked or deferred
		r.pace.soon(time.Now())
	} else if ended.seen.whole {
		_, err = r.DB.ExecContext(ctx, `UPDATE presstime.kind SET drained_at = greatest(drained_at, $2) WHERE kind = $1`, r.def.Kind(), ended.seen.Now)
	}
	return outcome, err
}

// drainByKeys lists many rows, and then does them in batches. Reminders that have fired stay in the index, so batches
// that each searched it would pass over all the earlier ones that share their due time.
func (r *Rule) drainByKeys(ctx context.Context, mode engine.Mode) (total engine.Outcome, err error) {
	b := r.backlog
	for start, batches := time.Now(), 0; err == nil; batches++ {
		if len(b.pending) == 0 && !b.listedAll {
			err = r.listPending(ctx, mostPending)
		}
		if total.More = len(b.pending) > 0; !total.More || time.Since(start) > passLength || batches > 0 && mode == engine.Cover {
			break
		}
		size := min(r.fresh.Size(), len(b.pending))
		var outcome engine.Outcome
		outcome, err = r.fresh.Do(ctx, mode, b.pending[:size])
		total.Add(outcome.Result)
		b.pending = b.pending[size:]
		total.Claimed += outcome.Claimed
	}
	total.Next = b.from
	return total, err
}

func (r *Rule) listPending(ctx context.Context, most int) error {
	b := r.backlog
	b.pending = nil // or the last list would take memory beside the next
	lists, err := query[struct {
		Keys   pq.StringArray `db:"keys"`
		Cursor string         `db:"cursor"`
	}](ctx, r, pendingScript, params{plan: r.plan, Selection: engine.Selection{From: b.from, Limit: most}, Few: b.expected < most/2})
	if err != nil {
		return fmt.Errorf("list the due rows: %w", blameWhere(ctx, err))
	}
	b.pending, b.listedAll = lists[0].Keys, true
	if len(b.pending) == most {
		next := engine.Cursor{Value: lists[0].Cursor, Key: b.pending[most-1]}
		b.from, b.listedAll = next, next == b.from // a cursor that stands still would give this list for ever
	}
	return nil
}

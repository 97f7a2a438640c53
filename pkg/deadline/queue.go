package deadline

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/internal/batch"
	"github.com/presstime/presstime/internal/guest"
)

// queue is a rule's due rows, as the batch driver sees them. A cursor is a value of the column that orders them.
type queue struct {
	*Rule
	firstAttempts bool
}

func (q queue) params(s batch.Selection) params {
	return params{plan: q.plan, Selection: s, Few: s.Keys == nil && q.backlog.expected <= s.Limit}
}

func (q queue) Try(ctx context.Context, s batch.Selection) (batch.Outcome, error) {
	if s.Limit == 0 { // with no rows nothing would run, but planning takes the same locks
		return batch.Outcome{}, q.explain(ctx, q.plan)
	}
	claim, err := claimScript.Render(q.params(s))
	if err != nil {
		return batch.Outcome{}, err
	}
	rows, err := guest.Select[struct {
		Claimed  int             `db:"claimed"`
		Cursor   string          `db:"place"`
		Failed   int             `db:"failed"`
		Lateness pq.Float64Array `db:"lateness"`
	}](ctx, q.guests, q.limits(s), expireScript, params{plan: q.plan, Selection: s, Claim: claim, Poller: q.poller})
	if err != nil {
		return batch.Outcome{}, fmt.Errorf("expire a batch: %w", err)
	}
	r := rows[0]
	return batch.Committed(r.Claimed, r.Failed, r.Lateness, batch.Cursor{Value: r.Cursor}), nil
}

func (q queue) List(ctx context.Context, s batch.Selection) (rows []batch.Row, next batch.Cursor, err error) {
	listed, err := guest.Select[struct {
		batch.Row
		Cursor string `db:"cursor"`
	}](ctx, q.guests, q.limits(s), listScript, q.params(s))
	for _, row := range listed {
		rows, next.Value = append(rows, row.Row), row.Cursor
	}
	return rows, next, blameWhere(ctx, err)
}

func (q queue) Record(ctx context.Context, row batch.Row, failure batch.Failure) (bool, error) {
	recorded, err := batch.Failures{DB: q.db, Kind: q.def.Kind(), Policy: batch.Policy(q.retry)}.Record(ctx, row, failure)
	if recorded && q.firstAttempts { // the dashboard now counts it as retrying
		_, err = q.db.ExecContext(ctx, `
			UPDATE presstime.deadline SET due = greatest(due - 1, 0), oldest_due_at = CASE WHEN due > 1 THEN oldest_due_at END
			WHERE kind = $1`, q.def.Kind())
	}
	return recorded, err
}

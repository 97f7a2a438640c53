package deadline

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// queue is a rule's due rows, as the batch driver sees them. A cursor is a value of the column that orders them.
type queue struct {
	*Rule
	firstAttempts bool
}

func (q queue) params(s engine.Selection) params {
	return params{plan: q.plan, Selection: s, Few: s.Keys == nil && q.backlog.expected <= s.Limit}
}

func (q queue) Try(ctx context.Context, db *pg.DB, s engine.Selection) (engine.Outcome, error) {
	if s.Limit == 0 { // with no rows nothing would run, but planning takes the same locks
		return engine.Outcome{}, q.explain(ctx, db, q.plan)
	}
	claim, err := claimScript.Render(q.params(s))
	if err != nil {
		return engine.Outcome{}, err
	}
	rows, err := pg.SelectAsGuest[struct {
		Claimed  int             `db:"claimed"`
		Cursor   string          `db:"place"`
		Failed   int             `db:"failed"`
		Lateness pq.Float64Array `db:"lateness"`
	}](ctx, db, q.limits(s), expireScript, params{plan: q.plan, Selection: s, Claim: claim, Poller: q.Poller})
	if err != nil {
		return engine.Outcome{}, fmt.Errorf("expire a batch: %w", err)
	}
	r := rows[0]
	return engine.Committed(r.Claimed, r.Failed, r.Lateness, engine.Cursor{Value: r.Cursor}), nil
}

func (q queue) List(ctx context.Context, db *pg.DB, s engine.Selection) (rows []engine.Row, next engine.Cursor, err error) {
	listed, err := pg.SelectAsGuest[struct {
		engine.Row
		Cursor string `db:"cursor"`
	}](ctx, db, q.limits(s), listScript, q.params(s))
	for _, row := range listed {
		rows, next.Value = append(rows, row.Row), row.Cursor
	}
	return rows, next, blameWhere(ctx, err)
}

func (q queue) Record(ctx context.Context, row engine.Row, failure engine.Failure) (bool, error) {
	recorded, err := engine.Failures{DB: q.DB, Kind: q.def.Kind(), Policy: q.Retry}.Record(ctx, row, failure)
	if recorded && q.firstAttempts { // the dashboard now counts it as retrying
		_, err = q.DB.ExecContext(ctx, `
			UPDATE presstime.deadline SET due = greatest(due - 1, 0), oldest_due_at = CASE WHEN due > 1 THEN oldest_due_at END
			WHERE kind = $1`, q.def.Kind())
	}
	return recorded, err
}

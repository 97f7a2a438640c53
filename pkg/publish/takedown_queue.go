package publish

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

var (
	takedownScript = pg.NewScript[takedownParams](`
		SELECT claimed, lateness FROM presstime.run_takedowns({{quote .Poller}}, {{.Limit}}, nullif({{quoteAll .Keys}}::bigint[], '{}'))
		WHERE {{.AtWork "takedown"}}`)

	listTakedownsScript = pg.NewScript[takedownParams](`
		SELECT t.news_id::text AS key, t.row_version::text, t.late_from AS due_at
		FROM unnest(presstime.claim_takedowns({{.Limit}}, nullif({{quoteAll .Keys}}::bigint[], '{}'))) AS claimed (news_id)
		JOIN presstime.due_takedowns t USING (news_id)
		ORDER BY t.due_at, t.news_id`)
)

type takedownParams struct {
	engine.Selection
	Poller string
}

// takedownQueue is the due takedowns, as the batch driver sees them. It needs no cursor.
type takedownQueue struct {
	engine.Failures
	poller string
}

func (q takedownQueue) Try(ctx context.Context, s engine.Selection) (engine.Outcome, error) {
	rows, err := pg.Select[struct {
		Claimed  int             `db:"claimed"`
		Lateness pq.Float64Array `db:"lateness"`
	}](ctx, q.DB, s.Limits(), takedownScript, takedownParams{s, q.poller})
	if err != nil {
		return engine.Outcome{}, fmt.Errorf("take down a batch: %w", err)
	}
	return engine.Committed(rows[0].Claimed, 0, rows[0].Lateness, engine.Cursor{}), nil
}

func (q takedownQueue) List(ctx context.Context, s engine.Selection) ([]engine.Row, engine.Cursor, error) {
	rows, err := pg.Select[engine.Row](ctx, q.DB, s.Limits(), listTakedownsScript, takedownParams{Selection: s})
	return rows, engine.Cursor{}, err
}

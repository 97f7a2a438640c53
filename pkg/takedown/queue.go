package takedown

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/internal/batch"
	"github.com/presstime/presstime/pkg/database"
)

var (
	runScript = database.NewScript[params](`
		SELECT claimed, lateness FROM presstime.run_takedowns({{quote .Poller}}, {{.Limit}}, nullif({{quoteAll .Keys}}::bigint[], '{}'))
		WHERE {{.AtWork "takedown"}}`)

	listScript = database.NewScript[params](`
		SELECT t.news_id::text AS key, coalesce(n.xmin, '0')::text AS row_version, greatest(t.due_at, t.set_at) AS due_at
		FROM unnest(presstime.claim_takedowns({{.Limit}}, nullif({{quoteAll .Keys}}::bigint[], '{}'))) AS claimed (news_id)
		JOIN presstime.takedown t USING (news_id) LEFT JOIN wm_news n ON n.id = t.news_id
		ORDER BY t.due_at, t.news_id`)
)

type params struct {
	batch.Selection
	Poller string
}

// queue is the due takedowns, as the batch driver sees them. It needs no cursor.
type queue struct {
	batch.Failures
	poller string
}

func (q queue) Try(ctx context.Context, s batch.Selection) (batch.Outcome, error) {
	rows, err := database.Select[struct {
		Claimed  int             `db:"claimed"`
		Lateness pq.Float64Array `db:"lateness"`
	}](ctx, q.DB, s.Limits(), runScript, params{s, q.poller})
	if err != nil {
		return batch.Outcome{}, fmt.Errorf("take down a batch: %w", err)
	}
	return batch.Committed(rows[0].Claimed, 0, rows[0].Lateness, batch.Cursor{}), nil
}

func (q queue) List(ctx context.Context, s batch.Selection) ([]batch.Row, batch.Cursor, error) {
	rows, err := database.Select[batch.Row](ctx, q.DB, s.Limits(), listScript, params{Selection: s})
	return rows, batch.Cursor{}, err
}

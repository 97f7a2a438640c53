package ops

import (
	"cmp"
	"context"
	"fmt"

	"github.com/presstime/presstime/pkg/engine"
)

// Cause is one error, and the jobs of one kind that it holds back.
type Cause struct {
	Kind      engine.Kind
	ID, Error string
	Total     int64
	Examples  []Job
}

// Unlisted is how many of its jobs are not among the examples.
func (c Cause) Unlisted() int64 { return c.Total - int64(len(c.Examples)) }

type causeRow struct {
	Job

	CauseID string `db:"cause_id"`
	Total   int64
}

var causesQuery = load[causeRow, struct{}]("causes")

// Causes returns the commonest causes of trouble of each kind.
func (b *Board) Causes(ctx context.Context) ([]Cause, error) {
	rows, err := causesQuery.run(ctx, b, struct{}{})
	var causes []Cause
	for i, row := range rows {
		if i == 0 || row.Kind != rows[i-1].Kind || row.CauseID != rows[i-1].CauseID {
			causes = append(causes, Cause{Kind: row.Kind, ID: row.CauseID, Error: *row.LastError, Total: row.Total})
		}
		last := &causes[len(causes)-1]
		last.Examples = append(last.Examples, row.Job)
	}
	return causes, err
}

// RetryCause is Retry for the jobs that one cause holds back.
func (b *Board) RetryCause(ctx context.Context, actor string, kind engine.Kind, causeID string) (int64, error) {
	if err := cmp.Or(checkName("kind", string(kind)), checkName("cause", causeID)); err != nil {
		return 0, err
	}
	var keys []string
	if err := b.db.SelectContext(ctx, &keys, `
		SELECT key FROM presstime.jobs
		WHERE kind = $1 AND state IN ('retrying', 'failed') AND md5(coalesce(last_error, '')) = $2`, kind, causeID); err != nil {
		return 0, fmt.Errorf("find the jobs of a cause: %w", err)
	}
	if len(keys) == 0 {
		return 0, nil // no keys would mean all
	}
	return b.Retry(ctx, actor, kind, keys...)
}

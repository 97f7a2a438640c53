package publish

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

//go:embed retries.sql
var retriesSQL string

var retriesScript = pg.NewScript[retriesParams](retriesSQL)

// round is one walk over the failed rows, which tries each at most once. Its times are text.
type round struct {
	Began    string         `db:"began"`
	After    string         `db:"after"`
	AfterKey string         `db:"after_key"`
	Keys     pq.StringArray `db:"keys"`
}

type retriesParams struct {
	round
	BatchSize int
}

// retries is the task that tries failed rows again.
type retries struct {
	*Publisher
	driver *engine.Driver
	round  round // zero between rounds
}

func (r *retries) Pass(ctx context.Context, _ engine.Pass) (engine.Result, error) {
	rest := r.cfg.PollInterval / 5 // looking at the flag is free
	if r.round.Began == "" && !r.retryDue.Load() {
		return engine.Result{Wait: rest, Skipped: true}, nil
	}
	limits := engine.Selection{Timeout: batchTimeout}.Limits()
	found, err := pg.Select[round](ctx, r.db, limits, retriesScript, retriesParams{r.round, min(r.driver.Size(), maxRetries)})
	if err != nil {
		return engine.Result{}, fmt.Errorf("look for articles to retry: %w", err)
	}
	if len(found) == 0 {
		r.round = round{}
		r.retryDue.Store(false)
		return engine.Result{Wait: rest}, nil
	}
	outcome, err := r.driver.Do(ctx, engine.Retry, found[0].Keys)
	if err == nil {
		r.round = found[0]
	}
	return outcome.Result, err
}

// maxRetries keeps the list of keys, which is sent while their records are locked, within a socket's buffer.
const maxRetries = 1000

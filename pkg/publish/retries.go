package publish

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/poll"
)

//go:embed retries.sql
var retriesSQL string

var retriesScript = database.NewScript[retriesParams](retriesSQL)

// round is one walk over the failed rows, which tries each at most once. Its times are text.
type round struct {
	Began    string         `db:"began"`
	After    string         `db:"after"`
	AfterKey string         `db:"after_key"`
	Keys     pq.StringArray `db:"keys"`
}

type retriesParams struct {
	round
	BatchSize int64
}

// retries is the task that tries failed rows again.
type retries struct {
	*batcher
	round round // zero between rounds
}

func (r *retries) Info() poll.Info { return poll.Info{Kind: kind} }

func (r *retries) Pass(ctx context.Context) (poll.Result, error) {
	rest := r.cfg.PollInterval / 5 // looking at the flag is free
	if r.round.Began == "" && !r.retryDue.Load() {
		return poll.Result{Wait: rest, Skipped: true}, nil
	}
	params := r.batchParams()
	found, err := database.Select[round](ctx, r.db, batchLimits, retriesScript, retriesParams{r.round, min(int64(params.BatchSize), maxRetries)})
	if err != nil {
		return poll.Result{}, fmt.Errorf("look for articles to retry: %w", err)
	}
	if len(found) == 0 {
		r.round = round{}
		r.retryDue.Store(false)
		return poll.Result{Wait: rest}, nil
	}
	var result poll.Result
	if params.Only, params.Retries = found[0].Keys, true; len(params.Only) > 0 {
		result, _, err = r.attempt(ctx, params)
	}
	if err == nil {
		r.round = found[0]
	}
	return result, err
}

// maxRetries keeps the list of keys, which is sent while their records are locked, within a socket's buffer.
const maxRetries = 1000

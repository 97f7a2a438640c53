package publish

import (
	"context"
	_ "embed"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
)

var (
	//go:embed publish.sql
	publishSQL string

	publishScript = database.NewScript[batchParams](queueSQL + publishSQL)

	// The lock limit is what one held app-side row can cost the rest of its batch, for each halving.
	batchLimits = database.Limits{Lock: 50 * time.Millisecond, Statement: 15 * time.Second}
)

type batchParams struct {
	Config
	From    position
	Only    []string // news ids, in place of From
	Retries bool     // rows that have failed may be claimed too
	Drained string
	Bare    bool // the one statement, without its settings
}

// FirstAndAgain has publish.sql write each app-side table twice: for first publishes, and for the others.
func (batchParams) FirstAndAgain() []bool { return []bool{true, false} }

// TooOld is the last_error of an article past the age limit.
func (p batchParams) TooOld() string {
	return fmt.Sprintf("older than the age limit of %s: `poller retry publish` releases it", p.MaxAge)
}

type batchOutcome struct {
	position                 // of the last row claimed
	Claimed  int             `db:"claimed"`
	Failed   int             `db:"failed"`
	Lateness pq.Float64Array `db:"lateness"`
}

// batcher makes the batches of one task.
type batcher struct {
	*Publisher

	// batchSize is the configured one, or less while batches of that size time out. Were it shared,
	// another task's quick batches would keep a slow row from ever standing alone.
	batchSize atomic.Int64
}

func (p *Publisher) newBatcher() *batcher {
	b := &batcher{Publisher: p}
	b.batchSize.Store(int64(p.cfg.BatchSize))
	return b
}

func (b *batcher) batchParams() batchParams {
	params := batchParams{Config: b.cfg}
	params.BatchSize = int(b.batchSize.Load())
	if drained := b.drained.Load(); drained != nil {
		params.Drained = drained.UTC().Format(time.RFC3339Nano)
	}
	return params
}

// attempt publishes one batch. If that was full, it also returns where the next one starts.
func (b *batcher) attempt(ctx context.Context, params batchParams) (poll.Result, *position, error) {
	var result poll.Result
	start := time.Now()
	outcome, err := b.publish(ctx, params, &result)
	timedOut := database.Code(err) == "57014" && ctx.Err() == nil
	switch {
	case jobs.RowFault(err) || jobs.Contention(err) || timedOut && params.BatchSize == 1:
		return b.isolate(ctx, params, err)
	case timedOut:
		b.batchSize.Store(int64(max(params.BatchSize/8, 1)))
		return result, nil, fmt.Errorf("%w; going on with a smaller batch than %d", err, params.BatchSize)
	case err != nil || outcome.Claimed < params.BatchSize:
		return result, nil, err
	}
	if time.Since(start) < batchLimits.Statement/10 {
		b.batchSize.Store(int64(min(2*params.BatchSize, b.cfg.BatchSize)))
	}
	return result, outcome.next(), nil
}

func (p *Publisher) publish(ctx context.Context, params batchParams, total *poll.Result) (batchOutcome, error) {
	rows, err := database.Select[batchOutcome](ctx, p.db, batchLimits, publishScript, params)
	if err != nil {
		return batchOutcome{}, fmt.Errorf("publish a batch: %w", err)
	}
	outcome := rows[0]
	total.Add(poll.Result{Done: len(outcome.Lateness), Failed: outcome.Failed, Lateness: outcome.Lateness})
	return outcome, nil
}

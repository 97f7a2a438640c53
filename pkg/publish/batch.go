package publish

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
)

var (
	//go:embed publish.sql
	publishSQL string
	//go:embed candidates.sql
	candidatesSQL string

	publishScript    = database.NewScript[batchParams](queueSQL + publishSQL)
	candidatesScript = database.NewScript[batchParams](queueSQL + candidatesSQL)

	// The lock limit is what one held app-side row can cost the rest of its batch, for each halving.
	batchLimits = database.Limits{Lock: 50 * time.Millisecond, Statement: 30 * time.Second}
)

type batchParams struct {
	Config
	From    position
	Only    []string // news ids, in place of From
	Drained string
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

// batch publishes one batch. If that was full, it also returns where the next one starts.
func (p *Publisher) batch(ctx context.Context, from position) (poll.Result, *position, error) {
	params := batchParams{Config: p.cfg, From: from}
	if drained := p.drained.Load(); drained != nil {
		params.Drained = drained.UTC().Format(time.RFC3339Nano)
	}
	var result poll.Result
	outcome, err := p.publish(ctx, params, &result)
	switch {
	case jobs.RowFault(err) || jobs.Contention(err):
		return p.isolate(ctx, params)
	case err != nil || outcome.Claimed < p.cfg.BatchSize:
		return result, nil, err
	default:
		return result, outcome.next(), nil
	}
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

type candidate struct {
	jobs.Row
	position
}

// isolate does a batch that one of its rows may have spoilt.
func (p *Publisher) isolate(ctx context.Context, params batchParams) (poll.Result, *position, error) {
	var result poll.Result
	candidates, err := database.Select[candidate](ctx, p.db, batchLimits, candidatesScript, params)
	if err != nil {
		return result, nil, fmt.Errorf("list a batch that failed: %w", err)
	}
	rows := make([]jobs.Row, len(candidates))
	for i, c := range candidates {
		rows[i] = c.Row
	}
	failed, err := p.cfg.Retry.Isolate(ctx, p.db, kind, rows, func(keys []string) error {
		params.Only = keys
		_, err := p.publish(ctx, params, &result)
		return err
	})
	result.Failed += failed
	if err != nil || len(candidates) < p.cfg.BatchSize {
		return result, nil, err
	}
	return result, candidates[len(candidates)-1].next(), nil
}

package publish

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
)

//go:embed candidates.sql
var candidatesSQL string

var candidatesScript = database.NewScript[batchParams](queueSQL + candidatesSQL)

type candidate struct {
	jobs.Row
	position
	Incomplete bool `db:"incomplete"`
}

// isolate does a batch that one of its rows may have spoilt with the error cause.
func (p *Publisher) isolate(ctx context.Context, params batchParams, cause error) (poll.Result, *position, error) {
	var result poll.Result
	if jobs.Contention(cause) {
		empty := params
		empty.BatchSize = 0
		if _, err := p.publish(ctx, empty, &result); err != nil {
			return result, nil, fmt.Errorf("a whole table is locked, as by CREATE INDEX or ALTER TABLE: %w", err)
		}
	}
	candidates, err := database.Select[candidate](ctx, p.db, batchLimits, candidatesScript, params)
	if err != nil || len(candidates) == 0 {
		return result, nil, err
	}

	failed := 0
	if jobs.RowFault(cause) || jobs.Contention(cause) {
		failed, err = p.split(ctx, params, candidates, &result)
	} else { // a row that is too slow even alone
		_, err = p.cfg.Retry.Record(ctx, p.db, kind, candidates[0].Row, cause)
	}
	result.Failed += failed
	if err != nil || len(candidates) < params.BatchSize {
		return result, nil, err
	}
	return result, candidates[len(candidates)-1].next(), nil
}

// split searches apart among rows with no author or channel and among the others: the former
// write no article, so they hardly ever need halving.
func (p *Publisher) split(ctx context.Context, params batchParams, candidates []candidate, total *poll.Result) (int, error) {
	var complete, incomplete []jobs.Row
	for _, c := range candidates {
		if c.Incomplete {
			incomplete = append(incomplete, c.Row)
		} else {
			complete = append(complete, c.Row)
		}
	}
	failed := 0
	for _, rows := range [][]jobs.Row{complete, incomplete} {
		charged, err := p.cfg.Retry.Isolate(ctx, p.db, kind, rows, func(keys []string) error {
			params.Only = keys
			_, err := p.publish(ctx, params, total)
			return err
		})
		if failed += charged; err != nil {
			return failed, err
		}
	}
	return failed, nil
}

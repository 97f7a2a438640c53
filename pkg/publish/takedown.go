package publish

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// This file takes articles down at their set time. It sets wm_news.enable to 0, and the
// trigger on that column does the rest, as it does for any other client. An article whose news is gone goes down without it.
//
// A batch is one call of presstime.run_takedowns (sql/objects/articles/takedown_batch.sql).

const (
	takedownKind     = "takedown"
	takedownInterval = time.Second
	takedownPass     = time.Second
	takedownBatch    = 200
	takedownTimeout  = 15 * time.Second
)

//go:embed takedown.sql
var takedownSQL string

// Takedowns does the takedowns that are due.
type Takedowns struct {
	db             *pg.DB
	fresh, retries *engine.Driver
}

// NewTakedowns returns the task. poller is the id written to history.
func NewTakedowns(db *pg.DB, poller string, retry engine.RetryPolicy) *Takedowns {
	q := takedownQueue{engine.Failures{DB: db, Kind: takedownKind, Policy: retry}, poller}
	return &Takedowns{db: db, fresh: engine.NewDriver(q, takedownBatch, takedownTimeout), retries: engine.NewDriver(q, takedownBatch, takedownTimeout)}
}

// Info implements poll.Task.
func (t *Takedowns) Info() engine.Info {
	return engine.Info{Kind: takedownKind, Timeout: 3 * time.Minute}
}

// Pass does what is due, or says when the next takedown is.
func (t *Takedowns) Pass(ctx context.Context) (engine.Result, error) {
	return engine.Steps{Probe: t.probe, Work: t.work, Retry: t.retries.Retry, Idle: func() time.Duration { return takedownInterval }}.Pass(ctx)
}

func (t *Takedowns) probe(ctx context.Context) (engine.Found, error) {
	var found struct {
		Due     bool           `db:"due"`
		Retries pq.StringArray `db:"retries"`
		NextIn  *float64       `db:"next_in"`
	}
	ctx, cancel := pg.After(ctx, engine.ProbeTimeout)
	defer cancel()
	if err := t.db.GetContext(ctx, &found, takedownSQL, takedownBatch); err != nil {
		return engine.Found{}, fmt.Errorf("look for due takedowns: %w", err)
	}
	return engine.Found{Due: found.Due, Retries: found.Retries, NextIn: found.NextIn}, nil
}

func (t *Takedowns) work(ctx context.Context) (engine.Outcome, error) {
	return t.fresh.Drain(ctx, engine.Cursor{}, 1, takedownPass)
}

// Preview says how many takedowns are due.
func (t *Takedowns) Preview(ctx context.Context) (string, error) {
	var due int64
	err := t.db.GetContext(ctx, &due, `SELECT count(*) FROM presstime.takedown_jobs WHERE state = 'due' OR next_attempt_at <= now()`)
	return fmt.Sprintf("%d would be taken down.", due), err
}

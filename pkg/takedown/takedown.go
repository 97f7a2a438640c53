// Package takedown takes articles down at their set time. It sets wm_news.enable to 0, and the
// trigger on that column does the rest, as it does for any other client. An article whose news is gone goes down without it.
//
// A batch is one call of presstime.run_takedowns (sql/objects/articles/takedown_batch.sql).
package takedown

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/internal/batch"
	"github.com/presstime/presstime/internal/timeout"
	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
)

const (
	kind         = "takedown"
	pollInterval = time.Second
	passLength   = time.Second
	maxBatch     = 200
	batchTimeout = 15 * time.Second
)

//go:embed probe.sql
var probeSQL string

// Task does the takedowns that are due.
type Task struct {
	db             *database.DB
	fresh, retries *batch.Driver
}

// New returns the task. poller is the id written to history.
func New(db *database.DB, poller string, retry jobs.Policy) *Task {
	q := queue{batch.Failures{DB: db, Kind: kind, Policy: batch.Policy(retry)}, poller}
	return &Task{db: db, fresh: batch.NewDriver(q, maxBatch, batchTimeout), retries: batch.NewDriver(q, maxBatch, batchTimeout)}
}

// Info implements poll.Task.
func (t *Task) Info() poll.Info { return poll.Info{Kind: kind, Timeout: 3 * time.Minute} }

// Pass does what is due, or says when the next takedown is.
func (t *Task) Pass(ctx context.Context) (poll.Result, error) {
	return batch.Steps{Probe: t.probe, Work: t.work, Retry: t.retries.Retry, Idle: func() time.Duration { return pollInterval }}.Pass(ctx)
}

func (t *Task) probe(ctx context.Context) (batch.Found, error) {
	var found struct {
		Due     bool           `db:"due"`
		Retries pq.StringArray `db:"retries"`
		NextIn  *float64       `db:"next_in"`
	}
	ctx, cancel := timeout.After(ctx, batch.ProbeTimeout)
	defer cancel()
	if err := t.db.GetContext(ctx, &found, probeSQL, maxBatch); err != nil {
		return batch.Found{}, fmt.Errorf("look for due takedowns: %w", err)
	}
	return batch.Found{Due: found.Due, Retries: found.Retries, NextIn: found.NextIn}, nil
}

func (t *Task) work(ctx context.Context) (batch.Outcome, error) {
	return t.fresh.Drain(ctx, batch.Cursor{}, 1, passLength)
}

// Preview says how many takedowns are due.
func (t *Task) Preview(ctx context.Context) (string, error) {
	var due int64
	err := t.db.GetContext(ctx, &due, `SELECT count(*) FROM presstime.takedown_jobs WHERE state = 'due' OR next_attempt_at <= now()`)
	return fmt.Sprintf("%d would be taken down.", due), err
}

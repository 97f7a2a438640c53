// Package takedown takes articles down at their set time. It only sets wm_news.enable to 0: the
// trigger on that column does the rest, as it does for any other client.
package takedown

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

const (
	kind         = "takedown"
	pollInterval = time.Second
)

var (
	//go:embed queue.sql
	queueSQL string
	//go:embed takedown.sql
	takedownSQL string

	probeScript      = database.NewScript[params](queueSQL + `{{template "probe"}}`)
	candidatesScript = database.NewScript[params](queueSQL + `{{template "candidates" .}}`)
	takedownScript   = database.NewScript[params](queueSQL + takedownSQL)

	limits = database.Limits{Lock: 50 * time.Millisecond, Statement: 15 * time.Second}
)

type params struct {
	Poller string
	Only   []string // news ids; nil is whatever is due
}

// Task does the takedowns that are due.
type Task struct {
	db     *database.DB
	poller string
	retry  jobs.Policy
}

// New returns the task. poller is the id written to history.
func New(db *database.DB, poller string, retry jobs.Policy) *Task {
	return &Task{db: db, poller: poller, retry: retry}
}

// Info implements poll.Task.
func (t *Task) Info() poll.Info { return poll.Info{Kind: kind} }

// Pass does one batch, or says when the next takedown is due.
func (t *Task) Pass(ctx context.Context) (poll.Result, error) {
	var found struct {
		Due    bool     `db:"due"`
		NextIn *float64 `db:"next_in"`
	}
	probe, err := probeScript.Render(params{})
	if err == nil {
		err = t.db.GetContext(ctx, &found, probe)
	}
	if err != nil {
		return poll.Result{}, fmt.Errorf("look for due takedowns: %w", err)
	}
	if found.Due {
		// With no progress, the rows are locked by someone else: waiting keeps the loop from spinning.
		if result, err := t.batch(ctx); err != nil || result.Done+result.Failed > 0 {
			return result, err
		}
	}
	wait := pollInterval
	if found.NextIn != nil {
		wait = min(wait, max(time.Duration(*found.NextIn*float64(time.Second)), 0))
	}
	return poll.Result{Wait: wait}, nil
}

func (t *Task) batch(ctx context.Context) (poll.Result, error) {
	var result poll.Result
	try := func(only []string) error {
		rows, err := database.Select[pq.Float64Array](ctx, t.db, limits, takedownScript, params{t.poller, only})
		if err != nil {
			return fmt.Errorf("take down a batch: %w", err)
		}
		result.Add(poll.Result{Done: len(rows[0]), Lateness: rows[0]})
		return nil
	}
	if err := try(nil); !jobs.RowFault(err) && !jobs.Contention(err) {
		return result, err
	}
	rows, err := database.Select[jobs.Row](ctx, t.db, limits, candidatesScript, params{})
	if err != nil {
		return result, fmt.Errorf("list a batch that failed: %w", err)
	}
	failed, err := t.retry.Isolate(ctx, t.db, kind, rows, try)
	result.Failed = failed
	return result, err
}

// Preview says how many takedowns are due.
func (t *Task) Preview(ctx context.Context) (string, error) {
	var due int64
	err := t.db.GetContext(ctx, &due, `SELECT count(*) FROM presstime.takedown_jobs WHERE state = 'due' OR next_attempt_at <= now()`)
	return fmt.Sprintf("%d would be taken down.", due), err
}

// Package release publishes and takes down the news of a release in one commit, and notices news that
// misses its time in review, and postdated articles whose date has come. All share one poll.
//
// A batch is one release, and one call of presstime.run_release (sql/objects/articles/release.sql).
package release

import (
	"context"
	_ "embed"
	"errors"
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
	kind         = "release"
	pollInterval = time.Second
	passLength   = time.Second
	maxRetries   = 200
	noticeBatch  = 1000

	batchTimeout = time.Minute // the largest release has to fit, with the application's triggers
)

var (
	//go:embed probe.sql
	probeSQL string

	noticeScript = database.NewScript[int](`SELECT greatest(presstime.notice_missed({{.}}), presstime.announce_dates({{.}}))`)
)

// Config has the settings of releases.
type Config struct {
	Poller string        // the id written to history
	MaxAge time.Duration // older releases are parked until retried; 0 is no limit
	Retry  jobs.Policy
}

// Task does the releases that are due.
type Task struct {
	db             *database.DB
	fresh, retries *batch.Driver

	notices bool // the latest probe saw such news or articles
}

// New returns the task.
func New(db *database.DB, cfg Config) *Task {
	q := queue{batch.Failures{DB: db, Kind: kind, Policy: batch.Policy(cfg.Retry)}, cfg}
	return &Task{db: db, fresh: batch.NewDriver(q, 1, batchTimeout), retries: batch.NewDriver(q, 1, batchTimeout)}
}

// Info implements poll.Task.
func (*Task) Info() poll.Info { return poll.Info{Kind: kind, Timeout: 4 * batchTimeout} }

// Pass does what is due, or says when the next release is.
func (t *Task) Pass(ctx context.Context) (poll.Result, error) {
	result, err := batch.Steps{Probe: t.probe, Work: t.work, Retry: t.retries.Retry, Idle: func() time.Duration { return pollInterval }}.Pass(ctx)
	if !t.notices {
		return result, err
	}
	start := time.Now()
	noticed, noticeErr := database.Select[int](ctx, t.db, database.Limits{Lock: time.Second, Statement: batch.ProbeTimeout}, noticeScript, noticeBatch)
	switch {
	case noticeErr != nil:
		return result, errors.Join(err, fmt.Errorf("notice missed times and dates that have come: %w", noticeErr))
	case noticed[0] == noticeBatch:
		result.Wait = 0
	case result.Wait > 0:
		result.Wait = max(result.Wait-time.Since(start), time.Microsecond)
	}
	return result, err
}

func (t *Task) probe(ctx context.Context) (batch.Found, error) {
	var found struct {
		Due      bool           `db:"due"`
		Retries  pq.StringArray `db:"retries"`
		Missed   bool           `db:"missed"`
		Appeared bool           `db:"appeared"`
		NextIn   float64        `db:"next_in"`
	}
	ctx, cancel := timeout.After(ctx, batch.ProbeTimeout)
	defer cancel()
	err := t.db.GetContext(ctx, &found, probeSQL, maxRetries)
	if t.notices = found.Missed || found.Appeared; err != nil {
		return batch.Found{}, fmt.Errorf("look for due releases: %w", err)
	}
	return batch.Found{Due: found.Due, Retries: found.Retries, NextIn: &found.NextIn}, nil
}

func (t *Task) work(ctx context.Context) (batch.Outcome, error) {
	return t.fresh.Drain(ctx, batch.Cursor{}, 1, passLength)
}

// Preview says how many releases are due.
func (t *Task) Preview(ctx context.Context) (string, error) {
	var due struct{ Ready, Blocked int }
	if err := t.db.GetContext(ctx, &due, `
		SELECT count(*) - count(obstacle) AS ready, count(obstacle) AS blocked
		FROM presstime.due_releases, presstime.release_obstacle(id) obstacle WHERE retry_at IS DISTINCT FROM 'infinity'`); err != nil {
		return "", fmt.Errorf("count due releases: %w", err)
	}
	if due.Blocked > 0 {
		return fmt.Sprintf("%d would go out, and %d would be blocked.", due.Ready, due.Blocked), nil
	}
	return fmt.Sprintf("%d would go out.", due.Ready), nil
}

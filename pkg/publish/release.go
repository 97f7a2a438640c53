package publish

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// This file publishes and takes down the news of a release in one commit, and notices news that
// misses its time in review, and postdated articles whose date has come. All share one poll.
//
// A batch is one release, and one call of presstime.run_release (sql/objects/articles/release.sql).

const (
	releaseKind     = "release"
	releaseInterval = time.Second
	releasePass     = time.Second
	releaseRetries  = 200
	noticeBatch     = 1000

	releaseTimeout = time.Minute // the largest release has to fit, with the application's triggers
)

var (
	//go:embed release.sql
	releaseSQL string

	noticeScript = pg.NewScript[int](`SELECT greatest(presstime.notice_missed({{.}}), presstime.announce_dates({{.}}))`)
)

// ReleaseConfig has the settings of releases.
type ReleaseConfig struct {
	Poller string        // the id written to history
	MaxAge time.Duration // older releases are parked until retried; 0 is no limit
	Retry  engine.RetryPolicy
}

// Releases does the releases that are due.
type Releases struct {
	db             *pg.DB
	fresh, retries *engine.Driver

	notices bool // the latest probe saw such news or articles
}

// NewReleases returns the task.
func NewReleases(db *pg.DB, cfg ReleaseConfig) *Releases {
	q := releaseQueue{engine.Failures{DB: db, Kind: releaseKind, Policy: cfg.Retry}, cfg}
	return &Releases{db: db, fresh: engine.NewDriver(q, 1, releaseTimeout), retries: engine.NewDriver(q, 1, releaseTimeout)}
}

// Info implements poll.Task.
func (*Releases) Info() engine.Info {
	return engine.Info{Kind: releaseKind, Timeout: 4 * releaseTimeout}
}

// Pass does what is due, or says when the next release is.
func (t *Releases) Pass(ctx context.Context) (engine.Result, error) {
	result, err := engine.Steps{Probe: t.probe, Work: t.work, Retry: t.retries.Retry, Idle: func() time.Duration { return releaseInterval }}.Pass(ctx)
	if !t.notices {
		return result, err
	}
	start := time.Now()
	noticed, noticeErr := pg.Select[int](ctx, t.db, pg.Limits{Lock: time.Second, Statement: engine.ProbeTimeout}, noticeScript, noticeBatch)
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

func (t *Releases) probe(ctx context.Context) (engine.Found, error) {
	var found struct {
		Due      bool           `db:"due"`
		Retries  pq.StringArray `db:"retries"`
		Missed   bool           `db:"missed"`
		Appeared bool           `db:"appeared"`
		NextIn   float64        `db:"next_in"`
	}
	ctx, cancel := pg.After(ctx, engine.ProbeTimeout)
	defer cancel()
	err := t.db.GetContext(ctx, &found, releaseSQL, releaseRetries)
	if t.notices = found.Missed || found.Appeared; err != nil {
		return engine.Found{}, fmt.Errorf("look for due releases: %w", err)
	}
	return engine.Found{Due: found.Due, Retries: found.Retries, NextIn: &found.NextIn}, nil
}

func (t *Releases) work(ctx context.Context) (engine.Outcome, error) {
	return t.fresh.Drain(ctx, engine.Cursor{}, 1, releasePass)
}

// Preview says how many releases are due.
func (t *Releases) Preview(ctx context.Context) (string, error) {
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

// Package publish turns approved rows of wm_news into articles when their time has come.
//
// A batch is one statement that claims, writes and commits, so any number of publishers can run
// at once, and one that dies or freezes leaves nothing behind.
package publish

import (
	"context"
	_ "embed"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
)

const (
	kind = "publish"

	// recentWindow is how far back the punctual task looks.
	recentWindow = 2 * time.Second

	// restFactor keeps a scan that finds nothing to a tenth of the time, however much it has to pass over.
	restFactor = 9
)

var (
	//go:embed queue.sql
	queueSQL string
	//go:embed probe.sql
	probeSQL string

	probeScript = database.NewScript[probeParams](queueSQL + probeSQL)
)

// Config has the settings of publishing.
type Config struct {
	Poller       string // the id written to history
	PollInterval time.Duration
	BatchSize    int
	Workers      int           // statements at once while there is a backlog
	MaxAge       time.Duration // older articles are parked until retried; 0 is no limit
	Retry        jobs.Policy
}

// Publisher has the tasks that publish.
type Publisher struct {
	db  *database.DB
	cfg Config

	// drained is the latest time, by the database's clock, at which nothing was left due.
	drained atomic.Pointer[time.Time]
}

// New returns a publisher.
func New(db *database.DB, cfg Config) *Publisher { return &Publisher{db: db, cfg: cfg} }

// Sweep returns the task that scans the whole queue. It alone publishes everything, but it has to
// pass over parked rows, dead index entries and any backlog to reach what has just fallen due.
func (p *Publisher) Sweep() poll.Task { return &scan{Publisher: p} }

// Punctual returns the task that wakes when an article falls due. It looks only at the last moments
// of the queue, so nothing older can slow it.
func (p *Publisher) Punctual() poll.Task { return &scan{Publisher: p, window: recentWindow} }

// position is a place in the queue. The time is text, in the form of the column that it came from.
type position struct {
	Time string `db:"time"`
	ID   int64  `db:"id"`
}

// next is the place just after p. At the greatest id it stays, which only has that row looked at again.
func (p position) next() *position { return &position{Time: p.Time, ID: max(p.ID+1, p.ID)} }

type probeParams struct{ Window time.Duration }

type probe struct {
	position            // of the first claimable row, if there is one
	Drained  *time.Time `db:"drained"`
	NextIn   *float64   `db:"next_in"` // seconds until the next article is due
}

type scan struct {
	*Publisher
	window time.Duration // 0 is the whole queue
	resume *position     // where a drain that ran out of time goes on
}

func (s *scan) Info() poll.Info { return poll.Info{Kind: kind} }

func (s *scan) Pass(ctx context.Context) (poll.Result, error) {
	if from := s.resume; from != nil {
		return s.drain(ctx, *from)
	}
	start := time.Now()
	found, err := s.probe(ctx)
	if err != nil {
		return poll.Result{}, fmt.Errorf("look for due articles: %w", err)
	}
	probed := time.Now()
	if found.Time != "" {
		// With no progress, the rows are locked by someone else: waiting keeps the loop from spinning.
		if result, err := s.drain(ctx, found.position); err != nil || result.Done+result.Failed > 0 || s.resume != nil {
			return result, err
		}
	}

	if s.window == 0 {
		took := time.Since(start)
		return poll.Result{Wait: max(s.cfg.PollInterval-took, min(restFactor*took, 3*time.Second), time.Millisecond)}, nil
	}
	wait := s.cfg.PollInterval
	if found.NextIn != nil {
		wait = min(wait, time.Duration(*found.NextIn*float64(time.Second))-time.Since(probed))
	}
	return poll.Result{Wait: max(wait, 0)}, nil
}

func (s *scan) probe(ctx context.Context) (probe, error) {
	var found probe
	sql, err := probeScript.Render(probeParams{Window: s.window})
	if err != nil {
		return found, err
	}
	if err := s.db.GetContext(ctx, &found, sql); err != nil {
		return found, err
	}
	if last := s.drained.Load(); found.Drained != nil && (last == nil || found.Drained.After(*last)) {
		s.drained.Store(found.Drained)
	}
	return found, nil
}

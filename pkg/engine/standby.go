package engine

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/presstime/presstime/pkg/pg"
)

// A standby does the jobs that the leader misses.
//
// One statement shows what is due and what is next, of every kind but deliveries. A standby sends it twice a second, and
// a moment after each job's time. If a job is still waiting, and nobody is at work on its kind or has just done a job that was
// ahead of it, the standby makes a few passes of that kind's own tasks. Row locks make a mistake harmless.

const (
	lookEvery   = 500 * time.Millisecond
	lookTimeout = 2 * time.Second

	// restFactor keeps looks that have much to pass over to a tenth of the time.
	restFactor = 9

	// afterError is how long a kind is left alone once a cover has failed. The leader is likely to be failing alike.
	afterError = 2 * time.Second
)

var (
	//go:embed standby_look.sql
	lookSQL    string
	lookScript = pg.NewScript[lookParams](lookSQL)
)

type lookParams struct {
	HasArticles bool
	Last        string // when the look before was
}

// StandbyConfig is what a Standby needs of its poller.
type StandbyConfig struct {
	DB           *pg.DB
	Log          *slog.Logger
	HasArticles  bool
	PollInterval time.Duration // of articles, which an application approves with no hint

	// HearsHints says whether a leader learns at once of a new takedown or release. If not, it polls for them each second.
	HearsHints func(context.Context) bool

	OnStandby   func() bool
	Has         func(kind Kind) bool // as it is in force
	Connections func(Family) int     // for the kinds of a family

	// Cover does what is due of a kind, and says how many jobs that was. Calls can overlap.
	Cover func(ctx context.Context, kind Kind) (done int, err error)
}

// Standby looks out for missed jobs. It is the collector of its own metric.
type Standby struct {
	*prometheus.CounterVec

	cfg   StandbyConfig
	judge judge

	mu       sync.Mutex
	failures map[Kind]*coverFailure // by kind
}

type coverFailure struct {
	FailureLog

	at time.Time
}

// NewStandby returns a standby whose metric starts at zero for these kinds, so that a first cover shows as an increase.
func NewStandby(cfg StandbyConfig, kinds []Kind) *Standby {
	covered := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "presstime_jobs_covered_total", Help: "Jobs that this replica did on standby, as the leader had missed them.",
	}, []string{"kind"})
	for _, kind := range kinds {
		if family := kind.Family(); family != Deliver && family != Prune {
			covered.WithLabelValues(string(kind))
		}
	}
	return &Standby{CounterVec: covered, cfg: cfg, failures: map[Kind]*coverFailure{}}
}

// Run looks out whenever the replica is on standby. It returns when ctx has ended, and every cover with it.
func (s *Standby) Run(ctx context.Context) {
	var covering sync.WaitGroup
	defer covering.Wait()
	s.judge.polls = map[Kind]time.Duration{Publish: s.cfg.PollInterval}
	if !s.cfg.HearsHints(ctx) {
		s.judge.polls[Takedown], s.judge.polls[Release] = time.Second, time.Second
	}
	looking := NewFailureLog(s.cfg.Log, "looking out for jobs that the leader misses")
	var lastLook time.Time // by the database's clock
	var lastTook time.Duration
	for wait := foreseenGrace; Sleep(ctx, wait); {
		if !s.cfg.OnStandby() {
			wait = foreseenGrace
			continue
		}
		start := time.Now()
		queues, err := s.look(ctx, lastLook)
		if ctx.Err() == nil {
			looking.Note(err)
		}
		if err != nil {
			wait = lookEvery
			continue
		}
		v := s.judge.decide(queues, s.cfg.Connections)
		for _, kind := range v.missed {
			covering.Go(func() { s.cover(ctx, kind) })
		}
		if len(v.unseen) > 0 { // the leader may be resting from slow scans
			covering.Go(func() { hintFor(v.unseen...).Send(ctx, s.cfg.DB) })
		}
		// One slow look may have been a new connection or a busy moment.
		took := time.Since(start)
		cost := min(took, lastTook)
		lastLook, lastTook = queues[0].Now, took
		wait = max(min(v.lookAt.Sub(lastLook)-cost/2, max(lookEvery-took, restFactor*cost)), cost)
	}
}

func (s *Standby) look(ctx context.Context, last time.Time) (queues []queueLook, err error) {
	params := lookParams{s.cfg.HasArticles, "infinity"} // with none, nothing counts as having just fallen due
	if !last.IsZero() {
		params.Last = last.UTC().Format(time.RFC3339Nano)
	}
	query, err := lookScript.Render(params)
	if err != nil {
		return nil, err
	}
	if err := s.cfg.DB.Within(lookTimeout).SelectContext(ctx, &queues, query); err != nil {
		return nil, fmt.Errorf("look for due jobs: %w", err)
	}
	for i, q := range queues {
		if !s.cfg.Has(q.Kind) {
			queues[i] = queueLook{Now: q.Now, Kind: q.Kind, Busy: q.Busy}
		}
	}
	return queues, nil
}

func (s *Standby) cover(ctx context.Context, kind Kind) {
	s.mu.Lock()
	f := s.failures[kind]
	if f == nil {
		f = &coverFailure{FailureLog: NewFailureLog(s.cfg.Log.With("kind", kind), "covering for the leader")}
		s.failures[kind] = f
	}
	resting := time.Since(f.at) < afterError
	s.mu.Unlock()
	if resting {
		return
	}

	done, err := s.cfg.Cover(ctx, kind)
	if done > 0 {
		s.WithLabelValues(string(kind)).Add(float64(done))
		s.cfg.Log.Info("covered for the leader", "kind", kind, "jobs", done)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.Note(err); err != nil {
		f.at = time.Now()
	}
}

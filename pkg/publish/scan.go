package publish

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/poll"
)

const (
	// restFactor keeps probing to a tenth of the time, however much it has to pass over.
	restFactor = 9
	maxRest    = 3 * time.Second

	probeTimeout = 10 * time.Second
)

//go:embed probe.sql
var probeSQL string

var probeScript = database.NewScript[probeParams](queueSQL + probeSQL)

type probeParams struct {
	Window  time.Duration
	Retries bool // never: a scan makes only first attempts
}

type probe struct {
	position            // of the first claimable row, if there is one
	RetryDue bool       `db:"retry_due"`
	Drained  *time.Time `db:"drained"`
	NextIn   *float64   `db:"next_in"`   // seconds until the next article is due
	NextTime string     `db:"next_time"` // its time in the queue
}

// scan is a task that looks for rows that have fallen due, and publishes them.
type scan struct {
	*batcher
	window    time.Duration // 0 is the whole queue
	backlog   bool          // the last drain ran out of time, not of rows
	lastProbe time.Duration
	warm      bool
	awaited   string // the time in the queue of the article that the last pass chose to wake for
}

func (s *scan) Info() poll.Info { return poll.Info{Kind: kind} }

func (s *scan) Pass(ctx context.Context) (poll.Result, error) {
	if awaited := s.awaited; awaited != "" { // there is no time to lose with a probe
		s.awaited = ""
		return s.drain(ctx, position{Time: awaited, ID: math.MinInt64}, passLength)
	}
	if s.window > 0 && !s.warm {
		s.warm = true
		s.warmUp(ctx)
	}
	start := time.Now()
	found, err := s.probe(ctx)
	if err != nil {
		return poll.Result{}, fmt.Errorf("look for due articles: %w", err)
	}
	probed := time.Now()
	rest := s.restAfter(probed.Sub(start))

	if found.Time == "" {
		s.backlog = false
	} else if result, err := s.drain(ctx, found.position, max(passLength, min(rest, 5*passLength))); err != nil || result.Done+result.Failed > 0 || s.backlog {
		return result, err
	}

	// Nothing is due but rows that someone else has locked, so there is time to wait.
	if s.window == 0 {
		rest = min(rest+min(3*time.Since(probed), time.Second), maxRest)
		return poll.Result{Wait: max(s.period()-time.Since(start), rest)}, nil
	}
	wait := s.period()
	if found.NextIn != nil {
		if next := time.Duration(*found.NextIn*float64(time.Second)) - time.Since(probed); next < wait {
			wait, s.awaited = next, found.NextTime
		}
	}
	return poll.Result{Wait: max(wait, 0)}, nil
}

// restAfter is how long to rest after a probe. It takes two slow ones in a row to show a long
// queue; one alone may have been a new connection or a busy moment.
func (s *scan) restAfter(probe time.Duration) time.Duration {
	rest := restFactor * min(probe, s.lastProbe)
	s.lastProbe = probe
	return rest
}

// warmUp runs an empty batch on as many connections as an idle poller keeps. A connection's first
// batch takes three times as long as later ones, which no article should pay for.
func (s *scan) warmUp(ctx context.Context) {
	const connections = 5
	params := s.batchParams()
	params.BatchSize, params.From.Time = 0, "infinity"
	var wg sync.WaitGroup
	for range connections {
		wg.Go(func() { _, _ = s.publish(ctx, params, &poll.Result{}) }) // a real batch reports any fault
	}
	wg.Wait()
}

// period is a little under the poll interval, which leaves time to publish within it what a poll finds.
func (p *Publisher) period() time.Duration {
	return p.cfg.PollInterval - min(p.cfg.PollInterval/10, 20*time.Millisecond)
}

func (s *scan) probe(ctx context.Context) (probe, error) {
	var found probe
	sql, err := probeScript.Render(probeParams{Window: s.window})
	if err != nil {
		return found, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := s.db.GetContext(ctx, &found, sql); err != nil {
		return found, err
	}
	if found.RetryDue {
		s.retryDue.Store(true)
	}
	if last := s.drained.Load(); found.Drained != nil && (last == nil || found.Drained.After(*last)) {
		s.drained.Store(found.Drained)
	}
	return found, nil
}

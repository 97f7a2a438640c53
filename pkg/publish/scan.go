package publish

import (
	"context"
	_ "embed"
	"fmt"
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
	NextIn   *float64   `db:"next_in"` // seconds until the next article is due
}

// scan is a task that looks for rows that have fallen due, and publishes them.
type scan struct {
	*Publisher
	window  time.Duration // 0 is the whole queue
	backlog bool          // the last drain ran out of time, not of rows
}

func (s *scan) Info() poll.Info { return poll.Info{Kind: kind} }

func (s *scan) Pass(ctx context.Context) (poll.Result, error) {
	start := time.Now()
	found, err := s.probe(ctx)
	if err != nil {
		return poll.Result{}, fmt.Errorf("look for due articles: %w", err)
	}
	probed := time.Now()
	rest := restFactor * probed.Sub(start)

	if found.Time == "" {
		s.backlog = false
	} else if result, err := s.drain(ctx, found.position, max(passLength, min(rest, 10*passLength))); err != nil || result.Done+result.Failed > 0 || s.backlog {
		return result, err
	}

	// Nothing is due but rows that someone else has locked, so there is time to wait.
	if s.window == 0 {
		rest = min(rest+min(3*time.Since(probed), time.Second), maxRest)
		return poll.Result{Wait: max(s.period()-time.Since(start), rest)}, nil
	}
	wait := s.period()
	if found.NextIn != nil {
		wait = min(wait, time.Duration(*found.NextIn*float64(time.Second))-time.Since(probed))
	}
	return poll.Result{Wait: max(wait, 0)}, nil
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

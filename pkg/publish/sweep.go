package publish

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/presstime/presstime/pkg/engine"
)

const (
	// restFactor keeps probing to a tenth of the time, however much it has to pass over.
	restFactor = 9
	maxRest    = 3 * time.Second
)

//go:embed sweep.sql
var sweepSQL string

// sweep reads the queue from its head, and so finds late approvals and backlogs.
type sweep struct {
	*Publisher
	driver *engine.Driver

	from            engine.Cursor // where the due news starts
	started, probed time.Time     // the latest probe's start and end
	rest            time.Duration
}

func (s *sweep) Pass(ctx context.Context, pass engine.Pass) (engine.Result, error) {
	return engine.Steps{Probe: s.probe, Work: s.work, Idle: s.idle}.Pass(ctx, pass)
}

func (s *sweep) probe(ctx context.Context) (engine.Found, error) {
	var found struct {
		DueTime  string     `db:"due_time"`
		DueID    string     `db:"due_id"`
		Drained  *time.Time `db:"drained"`
		Now      time.Time  `db:"now"`
		RetryDue bool       `db:"retry_due"`
	}
	start := time.Now()
	if err := s.db.Within(engine.ProbeTimeout).GetContext(ctx, &found, sweepSQL); err != nil {
		return engine.Found{}, fmt.Errorf("look for due articles: %w", err)
	}
	s.noteProbe(start, time.Now())
	if found.RetryDue {
		s.retryDue.Store(true)
	}
	if last := s.drained.Load(); found.Drained != nil && (last == nil || found.Drained.After(*last) || last.After(found.Now)) { // the clock may have gone back
		s.drained.Store(found.Drained)
	}
	s.from = engine.Cursor{Value: found.DueTime, Key: found.DueID}
	return engine.Found{Due: found.DueTime != ""}, nil
}

// noteProbe works out the rest. It takes two slow probes in a row to show a long queue; one alone may
// have been a new connection or a busy moment.
func (s *sweep) noteProbe(start, end time.Time) {
	s.rest = restFactor * min(end.Sub(start), s.probed.Sub(s.started))
	s.started, s.probed = start, end
}

// work goes on for longer after a slow probe, as the next pass has to make another.
func (s *sweep) work(ctx context.Context, pass engine.Pass) (engine.Outcome, error) {
	return s.driver.Drain(ctx, pass.Mode, s.from, s.cfg.Workers, max(passLength, min(s.rest, 5*passLength)))
}

// idle also rests from a drain that found only rows that someone else has locked.
func (s *sweep) idle() time.Duration {
	rest := min(s.rest+min(3*time.Since(s.probed), time.Second), maxRest)
	return max(s.period()-time.Since(s.started), rest)
}

package engine

import (
	"context"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

// bisection looks for the rows that made a batch fail, and does the others on the way.
type bisection struct {
	*Driver
	mode Mode

	// partTimeout starts well under the driver's, so that a slow row costs the others little. It
	// doubles with each row that is too slow alone, as it may be that every statement is.
	partTimeout time.Duration

	deadline   time.Time // after which the rest is left to later batches
	unfinished bool
	result     Result
}

func (d *Driver) newBisection(mode Mode) *bisection {
	return &bisection{Driver: d, mode: mode, partTimeout: d.timeout / 8, deadline: time.Now().Add(d.timeout)}
}

// halve tries the rows in parts of at most half their number, and halves each part that fails.
func (s *bisection) halve(ctx context.Context, rows []Row) error {
	for half := (len(rows) + 1) / 2; len(rows) > 0; {
		if s.unfinished = time.Now().After(s.deadline); s.unfinished {
			return nil
		}
		part := rows[:min(half, s.Size(), len(rows))]
		rows = rows[len(part):]

		outcome, err := s.try(ctx, Selection{Keys: keysOf(part), Limit: len(part), Timeout: s.partTimeout, Mode: s.mode})
		s.result.Add(outcome.Result)
		if mayBeOneRow(ctx, err) {
			err = s.halveOrRecord(ctx, part, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *bisection) halveOrRecord(ctx context.Context, part []Row, cause error) error {
	timedOut := pg.Classify(cause) == pg.Timeout
	if timedOut {
		s.sizer.shrink(len(part))
	}
	if len(part) > 1 {
		return s.halve(ctx, part)
	}
	if timedOut {
		s.partTimeout = min(2*s.partTimeout, s.timeout)
	}
	return s.record(ctx, part[0], failureFor(cause))
}

func (s *bisection) record(ctx context.Context, row Row, failure Failure) error {
	recorded, err := s.queue.Record(ctx, row, failure)
	if recorded && failure.Charged() {
		s.result.Failed++
	}
	return err
}

func keysOf(rows []Row) []string {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = row.Key
	}
	return keys
}

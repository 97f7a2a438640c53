package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	// deferral is how long a row waits after a failure that is not its fault.
	deferral = time.Second

	// slowRowRest is how many timeouts a row waits that has been too slow more than once.
	slowRowRest = 4
)

// Failure is an error of the server that one row met alone.
type Failure struct {
	Code  string        // its SQLSTATE
	Cause string        // for last_error
	Wait  time.Duration // if the row is only deferred
}

// Charged reports whether it costs the row an attempt.
func (f Failure) Charged() bool { return f.Wait == 0 }

// failureFor charges a row for what it could have caused, and defers it for anything else.
func failureFor(err error) Failure {
	f := Failure{Code: pg.Code(err), Cause: Cause(err), Wait: deferral}
	switch pg.Classify(err) {
	case pg.BadRow:
		f.Wait = 0
	case pg.Contention:
		f.Cause = "waiting for a lock that another transaction holds: " + f.Cause
	case pg.Timeout:
		f.Cause = "too slow, so it is tried apart from the others: " + f.Cause
	}
	return f
}

// Cause is an error as last_error shows it.
func Cause(err error) string {
	if server := pq.As(err); server != nil {
		return pg.Text(fmt.Sprintf("%s (SQLSTATE %s)", server.Message, server.Code))
	}
	return pg.Text(err.Error())
}

// RetryPolicy says how a failing row is retried.
type RetryPolicy struct {
	MaxAttempts int           // after which it is parked
	Backoff     time.Duration // the first wait; it doubles, up to five minutes
}

// Failures is the Record of a Queue that keeps its failures in presstime.failure.
type Failures struct {
	DB     *pg.DB
	Kind   Kind
	Policy RetryPolicy
}

type failParams struct {
	Failures
	Row
	Failure
}

var failScript = pg.NewScript[failParams](`
	SELECT presstime.fail({{quote .Kind}}, {{quote .Key}}, {{quote .Version}}, to_timestamp({{.DueAt.UnixMicro}} / 1e6), {{quote .Cause}},
	                      {{.Policy.MaxAttempts}}, {{if .Charged}}{{interval .Policy.Backoff}}, 1{{else}}{{interval .Wait}}, 0{{end}})`)

// Record implements Queue.
func (f Failures) Record(ctx context.Context, row Row, failure Failure) (bool, error) {
	limits := pg.Limits{Lock: lockTimeout, Statement: 10 * time.Second}
	recorded, err := pg.Select[bool](ctx, f.DB, limits, failScript, failParams{f, row, failure})
	switch pg.Classify(err) {
	case pg.NoError:
		return recorded[0], nil
	case pg.Contention: // someone holds its record, say by an uncommitted retry
		return false, nil
	default:
		return false, fmt.Errorf("record the failure of %s: %w", row.Key, err)
	}
}

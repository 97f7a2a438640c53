package jobs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/presstime/presstime/internal/batch"
	"github.com/presstime/presstime/internal/dberror"
	"github.com/presstime/presstime/pkg/database"
)

// Policy says how a failing row is retried.
type Policy struct {
	MaxAttempts int           // after which it is parked
	Backoff     time.Duration // the first wait; it doubles, up to five minutes
}

// Row is a candidate for a batch, as presstime.failure would record it.
type Row struct {
	Key     string    `db:"key"`
	Version string    `db:"row_version"` // its xmin
	DueAt   time.Time `db:"due_at"`
}

// RowFault reports whether the contents of one row could have caused a batch's error.
func RowFault(err error) bool { return dberror.Classify(err) == dberror.BadRow }

// Contention reports whether a batch failed because of someone else's transaction.
func Contention(err error) bool { return dberror.Classify(err) == dberror.Contention }

// Isolate goes on with a batch that failed with a RowFault or Contention. It has try do ever
// smaller parts, until each row is either done or fails alone. Such a row is charged an attempt,
// or only deferred if a lock was in its way. Any other error ends the work. It returns the
// attempts charged.
func (p Policy) Isolate(ctx context.Context, db *database.DB, kind string, rows []Row, try func(keys []string) error) (int, error) {
	converted := make([]batch.Row, len(rows))
	for i, row := range rows {
		converted[i] = batch.Row(row)
	}
	queue := &callerQueue{Failures: batch.Failures{DB: db, Kind: kind, Policy: batch.Policy(p)}, try: try}
	result, err := batch.Isolate(ctx, queue, converted)
	return result.Failed, cmp.Or(queue.timedOut, err)
}

// callerQueue is the batches of someone who calls Isolate, and who deals with timeouts.
type callerQueue struct {
	batch.Failures

	try      func(keys []string) error
	timedOut error
}

func (q *callerQueue) Try(_ context.Context, s batch.Selection) (batch.Outcome, error) {
	err := q.try(s.Keys)
	if dberror.Classify(err) == dberror.Timeout {
		q.timedOut, err = err, errors.New("timed out")
	}
	return batch.Outcome{}, err
}

// Record notes an error of the server that one row met alone. A RowFault costs it an attempt, and
// anything else only defers it. It returns the attempts charged.
func (p Policy) Record(ctx context.Context, db *database.DB, kind string, row Row, cause error) (int, error) {
	failure := batch.FailureFor(cause)
	recorded, err := batch.Failures{DB: db, Kind: kind, Policy: batch.Policy(p)}.Record(ctx, batch.Row(row), failure)
	if recorded && failure.Charged() {
		return 1, nil
	}
	return 0, err
}

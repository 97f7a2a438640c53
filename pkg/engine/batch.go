package engine

import (
	"context"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

// A kind gives a Driver its Queue, whose batches commit whole or not at all. After an error, the class
// that pg.Classify gives decides what follows:
//
//	BadRow      halve the batch until the row stands alone, and charge it an attempt
//	Contention  halve likewise, and defer the row
//	Timeout     shrink the batches, and defer a row that is too slow alone
//	any other   fail the pass, at no row's cost

// lockTimeout is what one held row can cost the rest of its batch, for each halving.
const lockTimeout = 50 * time.Millisecond

// Queue is the due rows of one kind.
type Queue interface {
	// Try claims, does and records the selected rows in one transaction, and passes over those that
	// are locked. It must fail if a write had no effect. With a Limit of 0 it still locks its tables.
	Try(ctx context.Context, db *pg.DB, s Selection) (Outcome, error)

	// Record notes that a row failed alone. It is false if someone else has noted it.
	Record(ctx context.Context, row Row, failure Failure) (bool, error)

	// List returns the rows that Try would claim, and the cursor after them.
	List(ctx context.Context, db *pg.DB, s Selection) ([]Row, Cursor, error)
}

// Selection is the rows of one batch.
type Selection struct {
	Keys    []string // these rows, also if they have failed before and their wait is over; or with none,
	From    Cursor   // the next rows from here that have not failed
	Limit   int
	Timeout time.Duration
	Mode    Mode
}

// AtWork is a condition for a batch's statement; see ShowAtWork. A retry shows nothing, as however slow it is, it delays no other row.
func (s Selection) AtWork(kind Kind) string {
	if s.Mode == Retry {
		return "true"
	}
	return ShowAtWork(kind)
}

// ShowAtWork is SQL for a condition that is true. Before the rest of its statement it takes a shared lock, by which
// standbys see that somebody is at work on the kind, and stay out.
func ShowAtWork(kind Kind) string {
	return "(SELECT pg_try_advisory_xact_lock_shared(presstime.run_lock(" + pq.QuoteLiteral(string(kind)) + ")) IS NOT NULL)"
}

// Limits are those of the batch's statement.
func (s Selection) Limits() pg.Limits {
	return pg.Limits{Lock: lockTimeout, Statement: s.Timeout}
}

// Cursor is a position in a queue, in the queue's own terms. A drain carries it from batch to batch,
// so as not to read the dead index entries behind it again and again.
type Cursor struct{ Value, Key string }

// Row is a row of a batch, as presstime.failure would record it.
type Row struct {
	Key     string    `db:"key"`
	Version string    `db:"row_version"` // its xmin
	DueAt   time.Time `db:"due_at"`
}

// Outcome is what came of one or more batches.
type Outcome struct {
	Result

	Claimed int
	Next    Cursor // after the rows claimed
	More    bool   // more may be due now
}

// Committed is the outcome of a batch's statement, which has a lateness for each job that it did.
func Committed(claimed, failed int, lateness []float64, next Cursor) Outcome {
	return Outcome{Result: Result{Done: len(lateness), Failed: failed, Lateness: lateness}, Claimed: claimed, Next: next}
}

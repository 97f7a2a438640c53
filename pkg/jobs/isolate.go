package jobs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/database"
)

// deferral is how long a row waits after someone else's lock was in its way.
const deferral = time.Second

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

// systemClasses are the SQLSTATE classes that no row can cause. Triggers raise codes of their own
// making, so it is the rest that count as a row's fault.
var systemClasses = []string{
	"03", "08", "0A", "0B", "0F", "0L", "0P", "0Z", "24", "25", "26", "28", "2B", "2D", "34",
	"3B", "3D", "3F", "40", "42", "53", "55", "57", "58", "72", "F0", "HV", "XX",
}

// RowFault reports whether the contents of one row could have caused a batch's error.
func RowFault(err error) bool {
	code := database.Code(err)
	// A WITH CHECK policy refuses one row with the code of a missing grant. The routine's name is in no language.
	if code == "42501" {
		return pq.As(err).Routine == "ExecWithCheckOptions"
	}
	const sequenceExhausted = "2200H"
	return len(code) == 5 && code != sequenceExhausted && !slices.Contains(systemClasses, code[:2])
}

// Contention reports whether a batch failed because of someone else's transaction.
func Contention(err error) bool {
	code := database.Code(err)
	return code == "55P03" || code == "40P01" || code == "40001"
}

// Isolate goes on with a batch that failed with a RowFault or Contention. It has try do ever
// smaller parts, until each row is either done or fails alone. Such a row is charged an attempt,
// or only deferred if a lock was in its way. Any other error ends the work. It returns the
// attempts charged.
func (p Policy) Isolate(ctx context.Context, db *database.DB, kind string, rows []Row, try func(keys []string) error) (int, error) {
	failed := 0
	for part := range slices.Chunk(rows, max((len(rows)+1)/2, 1)) {
		keys := make([]string, len(part))
		for i, row := range part {
			keys[i] = row.Key
		}
		err := try(keys)
		charged := 0
		switch {
		case !RowFault(err) && !Contention(err):
		case len(part) > 1:
			charged, err = p.Isolate(ctx, db, kind, part, try)
		default:
			charged, err = p.Record(ctx, db, kind, part[0], err)
		}
		failed += charged
		if err != nil {
			return failed, err
		}
	}
	return failed, nil
}

type failure struct {
	Row
	Kind, Cause string
	Policy
	Cost int
}

var failScript = database.NewScript[failure](`
	SELECT presstime.fail({{quote .Kind}}, {{quote .Key}}, {{quote .Version}}, to_timestamp({{.DueAt.UnixMicro}} / 1e6),
	                      {{quote .Cause}}, {{.MaxAttempts}}, {{interval .Backoff}}, {{.Cost}})`)

// Record notes an error of the server that one row met alone. A RowFault costs it an attempt, and
// anything else only defers it. It returns the attempts charged.
func (p Policy) Record(ctx context.Context, db *database.DB, kind string, row Row, cause error) (int, error) {
	server := pq.As(cause)
	f := failure{Row: row, Kind: kind, Policy: p, Cost: 1, Cause: database.Text(fmt.Sprintf("%s (SQLSTATE %s)", server.Message, server.Code))}
	if !RowFault(cause) {
		f.Backoff, f.Cost = deferral, 0
	}
	if Contention(cause) {
		f.Cause = "waiting for a lock that another transaction holds: " + f.Cause
	}
	recorded, err := database.Select[bool](ctx, db, database.Limits{Lock: 50 * time.Millisecond, Statement: 10 * time.Second}, failScript, f)
	switch {
	case Contention(err): // someone holds its record, say by an uncommitted retry
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("record the failure of %s: %w", row.Key, err)
	case !recorded[0]:
		return 0, nil
	default:
		return f.Cost, nil
	}
}

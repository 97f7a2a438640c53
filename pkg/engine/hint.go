package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

// A hint wakes the leader before its next poll, through NOTIFY presstime.
//
// Nothing depends on a hint. One that is lost, or that nobody listens for, costs the poll interval.

const channel = "presstime"

// families are the kinds that a hint can wake, without their names.
var families = []Family{Publish, Takedown, Release, Deadline, Schedule, Deliver}

// Hint is the payload of a notification: kinds or families, with commas between. Any other text stands for all.
type Hint string

// ArticlesHint is for all that an editor's change can make due.
const ArticlesHint Hint = "publish,takedown,release,deliver"

// hintFor wakes these kinds.
func hintFor(kinds ...Kind) Hint { return Hint(JoinKinds(kinds, ",")) }

// Concerns reports whether the hint wakes a kind.
func (h Hint) Concerns(kind Kind) bool {
	family := kind.Family()
	if !slices.Contains(families, family) {
		return false
	}
	for name := range strings.SplitSeq(string(h), ",") {
		name = strings.TrimSpace(name)
		if name == string(kind) || name == string(family) || !slices.Contains(families, Kind(name).Family()) {
			return true
		}
	}
	return false
}

// Send is for after a commit. Inside the transaction, NOTIFY would make all such commits take turns.
func (h Hint) Send(ctx context.Context, db *pg.DB) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = db.ExecContext(ctx, `SELECT pg_notify($1, $2)`, channel, h)
}

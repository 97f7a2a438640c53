package pg

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/lib/pq"
)

// A commit that waits for a synchronous standby is seen by nobody. A request to cancel does not undo it: it ends the
// wait, so that all see a change which a failover would lose. Closing the connection leaves the server's process
// waiting. So such a commit is never cancelled, and keeps its place in the pool until the server answers.

const (
	// finishGrace lets a short statement end, or show that it waits, so that no cancel request meets it at its commit.
	finishGrace = 500 * time.Millisecond

	// Commits also wait for a standby that is well, but the same one not at two looks in a row.
	looks, betweenLooks = 5, 50 * time.Millisecond
)

var (
	errUnconfirmed = fmt.Errorf("no answer, as %w; the statement may yet take effect", ErrStandbyAway)
	errAllHeld     = errors.New("not begun, as the database has yet to answer the statements that have all of the pool's connections")
	errNotBegun    = fmt.Errorf("not begun, as %w", ErrStandbyAway)
)

// LogTo has failovers, and commits that wait for a standby, logged for a pool from Open and those made from it.
func (db *DB) LogTo(log *slog.Logger) { db.pool.server.log.Store(log) }

// WaitingCommits is how many of this role's commits have waited long for a synchronous standby. It asks
// nothing of the database, and is 0 unless a statement of this process is waiting too.
func (db *DB) WaitingCommits() int {
	return db.pool.server.watchdog.latest().stalled
}

// CheckCommits fails if this role's commits are waiting for a synchronous standby. A program that is started again
// and again calls it before it writes, or each start would leave one more connection waiting on the server.
func (db *DB) CheckCommits(ctx context.Context) error {
	w := db.pool.server.watchdog
	if !w.latest().synchronous {
		return nil
	}
	defer w.follow(0)()
	for range looks {
		switch r := w.read(ctx, time.Now()); {
		case r.stalled > 0:
			return errNotBegun
		case r.failed || len(r.waiting) == 0:
			return nil
		}
		time.Sleep(slowAfter / 4)
	}
	return nil
}

// mayCancel decides for a statement that could be at its commit. If the server does not say, what was last known of it decides.
func (c *connection) mayCancel() bool {
	w := c.pool.server.watchdog
	read := func() reading {
		if r := w.latest(); r.failed {
			return r
		}
		ctx, cancel := context.WithTimeout(c.socket.closed, answerTimeout)
		defer cancel()
		return w.read(ctx, time.Now())
	}
	if r := read(); !r.synchronous || r.failed || r.stalled > 0 {
		return !r.synchronous
	}
	var before reading
	for i, wait := 0, finishGrace; i < looks && !c.socket.closedWithin(wait); i, wait = i+1, betweenLooks {
		r := read()
		if r.failed || len(r.waiting) == 0 || i > 0 && !r.stillWaits(before) {
			return !r.failed
		}
		before = r
	}
	return false
}

// stillWaits reports whether any commit of an earlier reading is still waiting.
func (r reading) stillWaits(before reading) bool {
	for commit := range before.waiting {
		if _, waits := r.waiting[commit]; waits {
			return true
		}
	}
	return false
}

// hold lets the caller go, and keeps the socket open until the server answers or no commit is waiting.
func (c *connection) hold() {
	w, cause := c.pool.server.watchdog, os.ErrDeadlineExceeded
	if len(w.latest().waiting) > 0 {
		cause = errUnconfirmed
	}
	c.pool.places.held.Add(1)
	defer c.pool.places.held.Add(-1)
	if !c.socket.takeOver(cause) {
		return
	}
	defer c.release()
	<-c.socket.closed.Done()
	for c.socket.silentFor(3 * slowAfter) {
		if r := w.latest(); !r.failed && r.stalled == 0 {
			return
		}
	}
}

// noteCancelledWait reports what an operator can cause, or the statement_timeout of a procedure that commits.
func (s *server) noteCancelledWait(notice *pq.Error) {
	if notice.Routine == "SyncRepWaitForLSN" {
		s.log.Load().Warn("the wait for a synchronous standby was cancelled, so readers see a change that a failover could lose", "cause", notice.Message)
	}
}

// places counts the connections of one pool as the server does. database/sql has forgotten those that are held.
type places struct {
	limit               atomic.Int64 // 0 is none
	open, held, writers atomic.Int64
}

func (p *places) take() bool {
	if open, limit := p.open.Add(1), p.limit.Load(); limit > 0 && open > limit && p.held.Load() > 0 {
		p.open.Add(-1)
		return false
	}
	return true
}

// admitWriter counts a transaction that may write. Where commits wait for a standby, such transactions have half of the
// pool at most, and the rest is left to readers. One more waits its turn, or is refused once the standby is known to be away.
func (c connector) admitWriter(ctx context.Context) error {
	const askAgain = 2 * time.Millisecond
	for {
		r, limit, writers := c.server.watchdog.latest(), c.places.limit.Load(), c.places.writers.Load()
		switch {
		case !r.synchronous || limit == 0 || writers+c.places.held.Load() < max(limit/2, 1):
			if c.places.writers.CompareAndSwap(writers, writers+1) {
				return nil
			}
		case r.stalled > 0:
			return errNotBegun
		default:
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(askAgain):
			}
		}
	}
}

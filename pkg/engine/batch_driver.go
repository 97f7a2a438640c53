package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

// Driver makes the batches of one task. Tasks do not share one, as the quick batches of one would
// keep a slow row of the other from ever standing alone.
type Driver struct {
	pool    *pg.DB
	queue   Queue
	timeout time.Duration
	sizer   sizer
	backlog bool // the last drain ran out of time, not of rows
}

// NewDriver returns a driver whose batches have up to mostRows, and are cancelled after limit.
func NewDriver(pool *pg.DB, queue Queue, mostRows int, limit time.Duration) *Driver {
	return &Driver{pool: pool, queue: queue, timeout: limit, sizer: sizer{rows: mostRows, most: mostRows, timeout: limit}}
}

// Size is how many rows a batch has now.
func (d *Driver) Size() int { return d.sizer.size() }

// Drain does the rows from a cursor onwards, until none is left or about length has passed.
func (d *Driver) Drain(ctx context.Context, mode Mode, from Cursor, workers int, length time.Duration) (Outcome, error) {
	var (
		mu       sync.Mutex
		total    = Outcome{Next: from, More: true}
		firstErr error
	)
	deadline := time.Now().Add(length)

	// step makes one batch, and reports whether to make another. Batches can finish out of order
	// and so move the cursor back a little, which only costs a few more entries to pass over.
	step := func() bool {
		mu.Lock()
		next := Selection{From: total.Next, Limit: d.Size(), Mode: mode}
		mu.Unlock()
		outcome, err := d.batch(ctx, next)

		mu.Lock()
		defer mu.Unlock()
		total.Add(outcome.Result)
		if outcome.More {
			total.Next = outcome.Next
		}
		firstErr = cmp.Or(firstErr, err)
		total.More = total.More && outcome.More && err == nil
		return total.More && time.Now().Before(deadline)
	}

	// Most drains are a single short batch; only a full one is worth more connections.
	if mode == Cover {
		step()
	} else if d.backlog || step() {
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				for again := true; again; {
					again = step()
				}
			})
		}
		wg.Wait()
	}
	d.backlog = total.More
	return total, firstErr
}

// Do does the rows with these keys. If they are slow, it may leave some untried.
func (d *Driver) Do(ctx context.Context, mode Mode, keys []string) (total Outcome, err error) {
	for start := time.Now(); len(keys) > 0 && err == nil && time.Since(start) < d.timeout; {
		var outcome Outcome
		size := min(d.Size(), len(keys))
		outcome, err = d.batch(ctx, Selection{Keys: keys[:size], Limit: size, Mode: mode})
		total.Add(outcome.Result)
		total.Claimed, keys = total.Claimed+outcome.Claimed, keys[size:]
	}
	return total, err
}

// batch does the selected rows and, if one of them makes that fail, all the others.
func (d *Driver) batch(ctx context.Context, s Selection) (Outcome, error) {
	s.Timeout = d.timeout
	outcome, err := d.try(ctx, s)
	if mayBeOneRow(ctx, err) {
		return d.afterFailure(ctx, s, err)
	}
	outcome.More = outcome.Claimed >= s.Limit && (outcome.progressed() || outcome.Next != s.From)
	return outcome, err
}

// try times a batch from when it has its connection, as the wait for that says nothing of its size.
func (d *Driver) try(ctx context.Context, s Selection) (outcome Outcome, err error) {
	err = d.poolFor(s.Mode).Reserve(ctx, func(db *pg.DB) (err error) {
		start := time.Now()
		if outcome, err = d.queue.Try(ctx, db, s); err == nil {
			d.sizer.note(outcome.Claimed, time.Since(start))
		}
		return err
	})
	return outcome, err
}

func (d *Driver) poolFor(mode Mode) *pg.DB {
	if mode == Retry {
		return d.pool.Low()
	}
	return d.pool
}

// afterFailure goes on with a batch that failed with the error cause.
func (d *Driver) afterFailure(ctx context.Context, s Selection, cause error) (Outcome, error) {
	class := pg.Classify(cause)
	if class == pg.Contention {
		if _, err := d.queue.Try(ctx, d.poolFor(s.Mode), Selection{From: s.From, Timeout: s.Timeout, Mode: s.Mode}); pg.Classify(err) == pg.Contention {
			return Outcome{}, fmt.Errorf("a whole table is locked, as by CREATE INDEX or ALTER TABLE: %w", err)
		}
	}
	rows, next, err := d.queue.List(ctx, d.poolFor(s.Mode), s)
	if err != nil {
		return Outcome{}, fmt.Errorf("list a batch that failed: %w", err)
	}
	if len(rows) == 0 {
		return Outcome{}, nil
	}

	bisection := d.newBisection(s.Mode)
	if class == pg.Timeout {
		d.sizer.shrink(len(rows))
	}
	if class == pg.Timeout && len(rows) == 1 {
		failure := failureFor(cause)
		if s.Mode == Retry { // it has been too slow before, and holds its locks for as long as it is tried
			failure.Wait = slowRowRest * d.timeout
		}
		err = bisection.record(ctx, rows[0], failure)
	} else {
		err = bisection.halve(ctx, rows)
	}
	if bisection.unfinished {
		return Outcome{Result: bisection.result, Next: s.From, More: true}, err
	}
	outcome := Outcome{Result: bisection.result, Claimed: len(rows), Next: next}
	outcome.More = len(rows) >= s.Limit && (outcome.progressed() || next != s.From)
	return outcome, err
}

// mayBeOneRow is true of an error that the rest of a batch need not share.
func mayBeOneRow(ctx context.Context, err error) bool {
	class := pg.Classify(err)
	return ctx.Err() == nil && (class == pg.BadRow || class == pg.Contention || class == pg.Timeout)
}

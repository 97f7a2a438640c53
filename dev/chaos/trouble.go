package main

import (
	"context"
	"slices"
	"sync"
	"time"
)

// What a trouble can hit, beside a replica.
const (
	hitPostgres = "postgres"
	hitMachine  = "machine"
)

const (
	// For so long after its fault has healed, a replica or the database still counts as at fault.
	replicaRecovery  = 2 * time.Second
	databaseRecovery = 5 * time.Second

	probeInterval = 100 * time.Millisecond
	// A probe that fails, or ends this long after it was to begin, has met a stall.
	stallThreshold = 150 * time.Millisecond
)

// trouble is a row of chaos.trouble.
type trouble struct {
	Cause string    `json:"cause"`
	Hit   string    `json:"hit"`
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended"`
}

// troubles is the log of the times in which something was at fault.
type troubles struct {
	mu  sync.Mutex
	log []trouble
}

// note logs a trouble that has just ended.
func (t *troubles) note(cause, hit string, began time.Time) {
	ended := time.Now()
	switch hit {
	case hitPostgres:
		ended = ended.Add(databaseRecovery)
	case hitMachine, "":
	default:
		ended = ended.Add(replicaRecovery)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.log = append(t.log, trouble{cause, hit, began, ended})
}

// over is when the last trouble in the log ends.
func (t *troubles) over() (at time.Time) {
	for _, trouble := range t.all() {
		if trouble.Ended.After(at) {
			at = trouble.Ended
		}
	}
	return at
}

func (t *troubles) all() []trouble {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.log)
}

// probe finds the times in which the machine or the database stalled, with no help from Presstime. Like
// a small batch, it needs a few milliseconds of a processor and a commit, and it waits for no lock.
func (s *site) probe(ctx context.Context) {
	for last := time.Now(); sleep(ctx, probeInterval); last = time.Now() {
		_, err := s.db().ExecContext(ctx, `INSERT INTO chaos.probe SELECT sum(n) FROM generate_series(1, 20000) n`)
		if err != nil && ctx.Err() == nil || time.Since(last) > probeInterval+stallThreshold {
			s.troubles.note("stall", hitMachine, last)
		}
	}
}

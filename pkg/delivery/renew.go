package delivery

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	// leaseTime is how long the deliveries of a poller that has died wait for another.
	leaseTime  = 3 * time.Second
	renewEvery = time.Second

	// renewRest keeps the items of a batch from each asking in turn whether it has been lost.
	renewRest = 100 * time.Millisecond
)

// A lease that a crash of the database forgets only has its deliveries repeated, so nothing waits for the disk.
var renewScript = pg.NewScript[renewParams](byKey + `
	SET LOCAL synchronous_commit = off;
	WITH renewed AS (
	  UPDATE presstime.delivery SET leased_until = now() + {{interval .LeaseTime}}
	  WHERE kind = {{quote .Kind}} AND event_id = ANY (ARRAY(
	    SELECT event_id FROM presstime.delivery
	    WHERE event_id = ANY ({{quoteAll .Open}}::bigint[]) AND kind = {{quote .Kind}} AND lease = {{quote .Lease}} FOR UPDATE SKIP LOCKED))
	  RETURNING event_id
	)
	SELECT ARRAY(TABLE renewed)`)

type renewParams struct {
	Kind, Lease string
	LeaseTime   time.Duration
	Open        []string // the events that are not being settled yet
}

// renewal keeps a lease for as long as some of its batch is in flight. Most batches are over before it is first renewed.
type renewal struct {
	db   *pg.DB
	last time.Time // when the batch has to be over

	until atomic.Pointer[time.Time] // until then, no other poller can have any of the batch

	renewing sync.Mutex
	triedAt  time.Time

	mu     sync.Mutex
	params renewParams
	timer  *time.Timer
}

func (o *Outbox) startRenewal(b *lease) *renewal {
	r := &renewal{db: o.db, last: b.began.Add(startWindow + o.policy.Timeout + settleTimeout)}
	r.until.Store(new(b.began.Add(leaseTime)))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.params = renewParams{b.Kind, b.Lease, leaseTime, slices.Clone(b.Leased)}
	r.timer = time.AfterFunc(renewEvery, r.tick)
	return r
}

func (r *renewal) tick() {
	start := time.Now()
	if r.renew(); !r.over() {
		r.timer.Reset(renewEvery - time.Since(start))
	}
}

func (r *renewal) open() renewParams {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.params
}

func (r *renewal) over() bool { return len(r.open().Open) == 0 || time.Now().After(r.last) }

// release stops renewing the lease on some events.
func (r *renewal) release(events []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.params.Open = without(r.params.Open, events); len(r.params.Open) == 0 {
		r.timer.Stop()
	}
}

// held reports whether a write may begin. A poller that was frozen, or could not reach the database, first has to ask.
func (r *renewal) held() bool {
	if time.Now().After(*r.until.Load()) {
		r.renew()
	}
	return time.Now().Before(*r.until.Load())
}

// renew reports no error: a failure ends the batch early, and settling the batch then meets and reports it.
func (r *renewal) renew() {
	r.renewing.Lock()
	defer r.renewing.Unlock()
	if r.over() || time.Since(r.triedAt) < renewRest {
		return
	}
	asked := time.Now()
	renewed, err := pg.Select[pq.StringArray](context.Background(), r.db, pg.Limits{Statement: renewEvery}, renewScript, r.open())
	if r.triedAt = time.Now(); err == nil && len(without(r.open().Open, renewed[0])) == 0 {
		r.until.Store(new(asked.Add(leaseTime)))
	}
}

// without returns a new list of the events that are not among others.
func without(events, others []string) []string {
	left := make(map[string]bool, len(others))
	for _, event := range others {
		left[event] = true
	}
	return slices.DeleteFunc(slices.Clone(events), func(event string) bool { return left[event] })
}

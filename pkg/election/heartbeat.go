package election

import (
	"context"
	_ "embed"
	"log/slog"
	"reflect"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
)

const (
	beatTimeout = 3 * time.Second
	// headStart is how long the former leader has, after an outage, to bid alone. Or an outage could put a standby's file in force.
	headStart = 2 * time.Second
)

//go:embed heartbeat.sql
var heartbeatSQL string

// File is what a process has of the configuration, as the others see it.
type File struct {
	Kinds, Digests []string // each kind, and the hash of its definition
	Stale          bool     // a leader has replaced a part of it
}

// report is what the next heartbeat says.
type report struct {
	File

	role    Role
	working bool // the work has yet to return, so the lead is not released
	bid     bid
}

// sighting is what the last successful heartbeat saw.
type sighting struct {
	Leads         bool     `db:"leads"`
	Yields        bool     `db:"yields"`  // it is stale, and a live replica is not
	FreeIn        *float64 `db:"free_in"` // seconds until another's lead runs out
	HasTwin       bool     `db:"has_twin"`
	HasPeers      bool     `db:"has_peers"`
	ClockWentBack bool     `db:"clock_went_back"`
	Stamp         string   `db:"stamp"` // changes with the definitions in force, the live replicas and their leader

	bid   bid       // that the heartbeat made
	waits bool      // it was a standby when its heartbeats failed, and leaves the former leader time to come back
	until time.Time // when the database counts as out of reach
}

// heartbeat keeps this process in presstime.processes and, if it leads, in presstime.leader.
type heartbeat struct {
	settings
	db       *sqlx.DB
	log      *slog.Logger
	report   latest[report]
	sighting latest[sighting]

	end       time.Time // when the process is to stop; zero is never
	warnAfter time.Time // of a twin
	waitUntil time.Time // see sighting.waits
	won       bool      // it has led by its present place in etcd
}

// run beats every second, and at once when there is news. When ctx ends it removes its rows.
func (h *heartbeat) run(ctx context.Context) {
	h.warnAfter = time.Now().Add(h.databasePatience) // the twin may be this replica before it was killed
	failures := engine.NewFailureLog(h.log, "the heartbeat in the database")
	defer h.leave()
	for ctx.Err() == nil {
		next := time.After(time.Until(engine.Tick(time.Now(), h.beatInterval).Add(h.beatInterval))) // in step with the polls that it vouches for
		seen, err := h.beat()
		if failures.Note(err); err != nil && !h.sighting.get().Leads && !h.sighting.get().until.IsZero() {
			h.waitUntil = time.Now().Add(h.beatInterval + headStart)
		}
		var free <-chan time.Time
		if err == nil && seen.bid.claim != noClaim && !seen.Leads && seen.FreeIn != nil && *seen.FreeIn > 0 {
			free = time.After(time.Duration(*seen.FreeIn * float64(time.Second)))
		}
		select {
		case <-ctx.Done():
		case <-h.report.changed:
		case <-free:
		case <-next:
		}
	}
}

// beat is not cancelled on exit, as an abandoned write could land after leave.
func (h *heartbeat) beat() (sighting, error) {
	ctx, cancel := context.WithTimeout(context.Background(), beatTimeout)
	defer cancel()
	r, lease := h.report.get(), h.TTL
	if !h.end.IsZero() { // so that the next is at work the moment that this one stops
		lease = min(lease, time.Until(h.end))
	}
	was, seen := h.sighting.get(), sighting{bid: r.bid, waits: time.Now().Before(h.waitUntil), until: time.Now().Add(h.databasePatience)}
	bids := r.bid.claim == byEtcd || r.bid.claim == ifFree && !seen.waits
	// Each win in etcd takes the lead from another only once, or replicas on two etcds would both go on leading.
	h.won = h.won && reflect.DeepEqual(r.bid, was.bid)
	var stalled []string
	if h.Stalled != nil {
		stalled = h.Stalled()
	}
	array := func(texts []string) pq.StringArray { return append(pq.StringArray{}, texts...) }
	if err := h.db.GetContext(ctx, &seen, heartbeatSQL, h.Process, h.ID, r.role, h.Version, h.Name, array(r.Kinds), array(r.Digests), r.Stale,
		bids, array(r.bid.ahead), (h.TTL + h.databasePatience).Seconds(), lease.Seconds(), r.working, r.bid.claim == byEtcd && !h.won, array(stalled)); err != nil {
		return seen, err
	}
	h.won = h.won || seen.Leads
	h.sighting.set(seen)
	if seen.ClockWentBack && h.ClockWentBack != nil {
		h.ClockWentBack()
	}
	if seen.Stamp != was.Stamp && h.Changed != nil {
		h.Changed()
	}
	if seen.HasTwin && r.role != once && time.Now().After(h.warnAfter) {
		h.warnAfter = time.Now().Add(engine.RepeatEvery)
		h.log.Warn("another replica has the same id, so the views do not tell the two apart; give each its own --id", "shared_id", h.ID)
	}
	return seen, nil
}

// leave may fail: rows that stay run out by themselves.
func (h *heartbeat) leave() {
	if time.Now().After(h.sighting.get().until) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
	defer cancel()
	_, _ = h.db.ExecContext(ctx, `
		WITH released AS (DELETE FROM presstime.leader WHERE process = $1)
		DELETE FROM presstime.heartbeat USING set_config('synchronous_commit', 'off', true) WHERE process = $1`, h.Process)
}

package election

import (
	"context"
	_ "embed"
	"log/slog"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/internal/trouble"
)

const (
	beatInterval = time.Second
	beatTimeout  = 3 * time.Second
	// databasePatience is how long a replica stays in the election without a heartbeat.
	databasePatience = 5 * time.Second
)

//go:embed heartbeat.sql
var heartbeatSQL string

// peer is another live replica.
type peer struct {
	ID   string `db:"id"`
	Role Role   `db:"role"`
}

// sighting is what the last successful heartbeat saw.
type sighting struct {
	until time.Time // when the database counts as out of reach
	peers []peer
}

// heartbeat keeps this replica in presstime.pollers.
type heartbeat struct {
	db            *sqlx.DB
	log           *slog.Logger
	id, version   string
	kinds         func() []string // may be nil
	clockWentBack func()          // may be nil
	role          *latest[Role]
	sighting      latest[sighting]

	startedAt  time.Time
	twinWarned time.Time
}

// run beats every second, and at once when the role changes. When ctx ends it removes the row.
func (h *heartbeat) run(ctx context.Context) {
	h.startedAt = time.Now().Truncate(time.Microsecond)
	failures := trouble.Log{To: h.log, With: "the heartbeat in the database"}
	defer h.leave()
	for ctx.Err() == nil {
		next := time.After(beatInterval)
		failures.Note(h.beat())
		select {
		case <-ctx.Done():
		case <-h.role.changed:
		case <-next:
		}
	}
}

// beat is not cancelled on exit, as an abandoned write could land after leave.
func (h *heartbeat) beat() error {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), beatTimeout)
	defer cancel()
	var rows []struct {
		peer

		ClockWentBack bool `db:"went_back"`
	}
	var kinds pq.StringArray
	if h.kinds != nil {
		kinds = append(pq.StringArray{}, h.kinds()...)
	}
	if err := h.db.SelectContext(ctx, &rows, heartbeatSQL, h.id, h.role.get(), h.version, h.startedAt, kinds); err != nil {
		return err
	}
	var peers []peer
	for _, row := range rows {
		if row.ID != "" {
			peers = append(peers, row.peer)
		}
	}
	if rows[0].ClockWentBack && h.clockWentBack != nil {
		h.clockWentBack()
	}
	ownID := func(p peer) bool { return p.ID == h.id }
	if h.sighting.get().until.IsZero() {
		// The first beat may find the row that this replica left when it was killed.
		peers = slices.DeleteFunc(peers, ownID)
	}
	if slices.ContainsFunc(peers, ownID) && time.Since(h.twinWarned) > trouble.RepeatEvery {
		h.twinWarned = time.Now()
		h.log.Warn("another replica has the same id, so presstime.pollers shows the two as one; give each its own --id", "shared_id", h.id)
	}
	h.sighting.set(sighting{until: asked.Add(databasePatience), peers: peers})
	return nil
}

// leave may fail: a row that stays is no longer live after three seconds.
func (h *heartbeat) leave() {
	if time.Now().After(h.sighting.get().until) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
	defer cancel()
	_, _ = h.db.ExecContext(ctx, `
		DELETE FROM presstime.heartbeat USING set_config('synchronous_commit', 'off', true) WHERE id = $1 AND started_at = $2`, h.id, h.startedAt)
}

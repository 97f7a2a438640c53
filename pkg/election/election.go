// Package election decides which replica works.
//
// It does not guarantee that only one does. Row locks make two at once harmless;
// the election only saves the second one's effort. So when in doubt it would
// rather have two work than none:
//
//   - The leader exits: it waits for its work, then revokes its lease, and the next takes over at once.
//   - The leader dies or freezes: its lease expires. If it thaws, its own clock tells it so.
//   - The leader loses the database: it resigns, and stands again when its heartbeat gets through.
//   - etcd is out of reach: the leader goes on as acting. If it is gone too, the heartbeats pick another.
//   - etcd comes back, even empty: everyone takes a lease and there is one leader again.
package election

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/internal/trouble"
)

// Elector is one replica's part in the election.
type Elector struct {
	settings
	db      *sqlx.DB
	log     *slog.Logger
	role    latest[Role]
	changed signal // etcd or the database has news

	candidate *candidate // nil while out of the election
	shift     *shift     // nil while not working
	attended  time.Time  // when someone was last seen at work
}

// New checks the settings. It connects to nothing.
func New(db *sqlx.DB, cfg Config, log *slog.Logger) (*Elector, error) {
	if strings.TrimSpace(cfg.ID) == "" {
		return nil, errors.New("the replica has no id: give it one with --id")
	}
	s, err := cfg.settings()
	if err != nil {
		return nil, err
	}
	return &Elector{
		settings: s, db: db, log: log,
		role:    latest[Role]{value: Standby, changed: newSignal()},
		changed: newSignal(),
	}, nil
}

// Role is the replica's role now. It is Standby before and after Run.
func (e *Elector) Role() Role { return e.role.get() }

// Run takes part in the election until ctx ends, and then returns nil. Whenever
// the replica is leader or acting it calls work, which must run until its
// context ends; if work returns sooner, Run resigns and returns an error.
func (e *Elector) Run(ctx context.Context, work func(ctx context.Context)) error {
	beat := &heartbeat{
		db: e.db, log: e.log, id: e.ID, version: e.Version, kinds: e.Kinds, clockWentBack: e.ClockWentBack,
		role: &e.role, sighting: latest[sighting]{changed: e.changed},
	}
	beatCtx, stopBeating := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() { beat.run(beatCtx) })
	defer beating.Wait()
	defer stopBeating()
	defer e.resign()

	for ctx.Err() == nil {
		if e.shift != nil && e.shift.over() && ctx.Err() == nil {
			return errors.New("the work ended by itself, so this replica left the election")
		}
		role, wait := Leader, time.Hour
		if len(e.Endpoints) > 0 {
			role, wait = e.elect(ctx, beat.sighting.get())
		}
		e.setRole(role)
		if role == Standby {
			e.stopWork()
		} else if e.shift == nil {
			e.shift = startShift(ctx, work, e.changed)
		}
		select {
		case <-ctx.Done():
		case <-e.changed:
		case <-time.After(wait):
		}
	}
	return nil
}

// elect stands for election while the database is in reach. It returns the role, and for how long that holds without news.
func (e *Elector) elect(ctx context.Context, database sighting) (Role, time.Duration) {
	now := time.Now()
	if !now.Before(database.until) {
		e.resign()
		return Standby, time.Hour
	}
	if e.candidate == nil {
		e.candidate, e.attended = startCandidate(ctx, e.settings, e.log, e.changed), now
	}
	etcd := e.candidate.standing.get()
	role := nextRole(e.ID, e.Role(), now, etcd, database)
	e.warnIfUnattended(role, database.peers)
	wait := database.until.Sub(now)
	if now.Before(etcd.until) {
		wait = min(wait, etcd.until.Sub(now))
	}
	return role, wait
}

// warnIfUnattended notices a leader that works for some other database.
func (e *Elector) warnIfUnattended(role Role, peers []peer) {
	atWork := func(p peer) bool { return p.Role != Standby || p.ID == e.ID }
	if role != Standby || slices.ContainsFunc(peers, atWork) {
		e.attended = time.Now()
	} else if time.Since(e.attended) > e.TTL+databasePatience {
		e.attended = time.Now().Add(trouble.RepeatEvery)
		e.log.Error("nobody is at work, as the election's leader does not use this database; give each installation its own --election-name", "election", e.Name)
	}
}

// resign stops the work, and only then releases the lease.
// Renewal ends first, so work that never returns holds up the others for one lease at most.
func (e *Elector) resign() {
	e.setRole(Standby)
	if e.candidate != nil {
		e.candidate.halt()
	}
	e.stopWork()
	if e.candidate != nil {
		e.candidate.withdraw()
		e.candidate = nil
	}
}

func (e *Elector) setRole(role Role) {
	if was := e.Role(); was != role {
		e.role.set(role)
		e.log.Info("role changed", "role", string(role), "was", string(was))
	}
}

func (e *Elector) stopWork() {
	if e.shift != nil {
		e.shift.cancel()
		<-e.shift.done
		e.shift = nil
	}
}

// shift is one call of the work.
type shift struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func startShift(ctx context.Context, work func(context.Context), ended signal) *shift {
	ctx, cancel := context.WithCancel(ctx)
	s := &shift{cancel: cancel, done: make(chan struct{})}
	go func() {
		work(ctx)
		close(s.done)
		ended.raise()
	}()
	return s
}

func (s *shift) over() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

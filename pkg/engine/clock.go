package engine

import (
	"context"
	_ "embed"
	"log/slog"
	"slices"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

// A ClockWatch recovers from a database clock that was ahead, and has been set back.
//
// What was stored meanwhile lies in the future. Times that only put work off are pulled back to the present. A time
// that keeps a job from being done twice is not: the view clock_faults lists those, for `poller reset`.

const (
	// clockRecheck catches a jump that was too short for the heartbeat to see.
	clockRecheck = 10 * time.Minute

	// settle is how long statements that began before the clock was set back get to commit.
	settle = 5 * time.Second
)

var (
	//go:embed clock_repair.sql
	repairSQL    string
	repairScript = pg.NewScript[struct{}](repairSQL)
	clockLimits  = pg.Limits{Lock: time.Second, Statement: time.Minute}
)

// EarlierClock is SQL for the earlier of the database's time and this process's. What is forgotten for its age goes by
// that, as one clock that is ahead for a moment would otherwise lose it for good.
func EarlierClock() string {
	return "least(now(), timestamptz '" + time.Now().UTC().Format(time.RFC3339Nano) + "')"
}

// ClockWatch repairs the stored times whenever it is told that the clock has gone back.
type ClockWatch struct {
	db       *pg.DB
	log      *slog.Logger
	wentBack Signal

	failures FailureLog
	faults   []string // those that have been logged
}

// NewClockWatch connects to nothing.
func NewClockWatch(db *pg.DB, log *slog.Logger) *ClockWatch {
	return &ClockWatch{db: db, log: log, wentBack: NewSignal(), failures: NewFailureLog(log, "looking for stored times that are ahead of the clock")}
}

// WentBack asks for a repair, and does not wait for it.
func (w *ClockWatch) WentBack() { w.wentBack.Raise() }

// Run repairs until ctx ends. It does so at once too, as the clock may have gone back while nobody was at work.
func (w *ClockWatch) Run(ctx context.Context) {
	for told := false; ctx.Err() == nil; {
		wait := clockRecheck
		if w.Repair(ctx) || told {
			wait = settle
		}
		Sleep(ctx, time.Second) // the heartbeat goes on telling if the repair fails
		select {
		case <-ctx.Done():
		case <-w.wentBack:
			told = true
		case <-time.After(wait):
			told = false
		}
	}
}

// Repair logs what it finds, and says whether more may be left to do.
func (w *ClockWatch) Repair(ctx context.Context) (again bool) {
	found, err := pg.Select[struct {
		Repaired int            `db:"repaired"`
		Faults   pq.StringArray `db:"faults"`
	}](ctx, w.db, clockLimits, repairScript, struct{}{})
	if ctx.Err() != nil {
		return false
	}
	if w.failures.Note(err); err != nil {
		return true
	}
	if found[0].Repaired > 0 {
		w.log.Warn("the database's clock has gone back, so times that were stored while it was ahead are set to the present", "rows", found[0].Repaired)
	}
	for _, fault := range found[0].Faults {
		if !slices.Contains(w.faults, fault) {
			w.log.Error(fault)
		}
	}
	w.faults = found[0].Faults
	return found[0].Repaired > 0
}

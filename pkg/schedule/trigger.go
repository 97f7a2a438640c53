package schedule

import (
	"context"
	"errors"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// Triggered is a run that an operator has asked for.
type Triggered struct {
	db   *pg.DB
	kind engine.Kind
	Key  string
}

// Progress is how far a triggered run has come.
type Progress struct {
	DoneBy string `db:"done_by"` // the poller that made it
	Cause  string `db:"cause"`   // why an attempt failed
	Queued bool   `db:"queued"`
	Paused bool   `db:"paused"`
	AtWork bool   `db:"at_work"` // some poller is
}

// Trigger queues a run of a schedule.
func Trigger(ctx context.Context, db *pg.DB, kind engine.Kind) (Triggered, error) {
	key, err := pg.GetOnce[string](ctx, db.DB, `SELECT presstime.trigger($1)`, kind.Name())
	t := Triggered{db: db, kind: kind, Key: key}
	if unknown := pq.As(err, "P0002"); unknown != nil {
		return t, engine.UnknownKindError(unknown.Message)
	}
	return t, t.confirm(ctx, err)
}

// confirm looks for the run if the commit that queued it got no answer.
func (t Triggered) confirm(ctx context.Context, err error) error {
	if errors.Is(err, pg.ErrOutcomeUnknown) {
		if p, lookupErr := t.Progress(ctx); lookupErr == nil && (p.Queued || p.DoneBy != "") {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("trigger %s: %w", t.kind, err)
	}
	return nil
}

// Progress reads the views.
func (t Triggered) Progress(ctx context.Context) (p Progress, err error) {
	err = t.db.GetContext(ctx, &p, `
		SELECT coalesce((SELECT min(poller) FROM presstime.history WHERE kind = $1 AND key = $2 AND outcome = 'done'), '') AS done_by,
		       coalesce(min(last_error), '') AS cause,
		       count(*) > 0 AS queued,
		       (SELECT coalesce(bool_or(paused), false) FROM presstime.kind WHERE kind = $1) AS paused,
		       EXISTS (SELECT FROM presstime.pollers WHERE role <> 'standby') AS at_work
		FROM presstime.jobs WHERE kind = $1 AND key = $2`, t.kind, t.Key)
	return p, err
}

// Attempt makes a triggered run here, unless another run of the schedule is under way.
func (s *Schedule) Attempt(ctx context.Context, t Triggered) error {
	_, err := s.run(ctx, run{Key: t.Key})
	return err
}

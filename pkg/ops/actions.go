package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schedule"
)

// Retry has the failed and retrying jobs with these keys, or with no keys all of the kind, tried
// again at once. It returns how many there were.
func Retry(ctx context.Context, db *pg.DB, kind engine.Kind, keys ...string) (int64, error) {
	released, err := pg.GetOnce[int64](ctx, db.DB, `SELECT presstime.retry($1, VARIADIC $2::text[])`, kind, append(pq.StringArray{}, keys...))
	return released, actionError("retry", kind, err)
}

// Pause stops work of a kind, on every replica, until Resume.
func Pause(ctx context.Context, db *pg.DB, kind engine.Kind) error {
	_, err := db.ExecContext(ctx, `SELECT presstime.pause($1)`, kind)
	return actionError("pause", kind, err)
}

// Resume ends a pause. If the guard of a rule holds it too, it returns the reason, and the next call ends that.
func Resume(ctx context.Context, db *pg.DB, kind engine.Kind) (stillPaused string, err error) {
	// Sent twice, it would end both.
	err = pg.InTransaction(ctx, db.DB, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT presstime.resume($1)`, kind); err != nil {
			return err
		}
		return tx.GetContext(ctx, &stillPaused, `SELECT coalesce(guard_reason, '') FROM presstime.kind WHERE kind = $1`, kind)
	})
	return stillPaused, actionError("resume", kind, err)
}

// Forget drops a kind with its backlog. It returns how many events were undelivered, and whether the kind had copies of articles.
func Forget(ctx context.Context, db *pg.DB, kind engine.Kind, force bool) (dropped int64, hadCopies bool, err error) {
	if err = db.GetContext(ctx, &hadCopies, `SELECT EXISTS (SELECT FROM presstime.copy WHERE kind = $1)`, kind); err == nil {
		dropped, err = pg.GetOnce[int64](ctx, db.DB, `SELECT presstime.forget($1, $2)`, kind, force)
	}
	if refusal := pq.As(err, "22023", "55006"); refusal != nil {
		return 0, false, errors.New(refusal.Message)
	}
	return dropped, hadCopies, actionError("forget", kind, err)
}

// Reset has a schedule or reminder that is ahead of the database's clock go on from now. It changes no other, so it is safe to repeat.
func Reset(ctx context.Context, db *pg.DB, kind engine.Kind) (wasAhead bool, err error) {
	err = db.GetContext(ctx, &wasAhead, `SELECT EXISTS (SELECT FROM presstime.clock_faults WHERE kind = $1) FROM presstime.require_kind($1)`, kind)
	switch {
	case err != nil || !wasAhead:
	case kind.Family() == engine.Schedule:
		var stored schedule.Stored
		if stored, err = schedule.ReadStored(ctx, db, kind); err == nil {
			err = stored.Reset(ctx)
		}
	default:
		_, err = db.ExecContext(ctx, `UPDATE presstime.deadline SET notified_until = now() WHERE kind = $1 AND notified_until > now()`, kind)
	}
	return wasAhead, actionError("reset", kind, err)
}

func actionError(action string, kind engine.Kind, err error) error {
	if err == nil {
		return nil
	}
	if unknown := pq.As(err, "P0002"); unknown != nil {
		return engine.UnknownKindError(unknown.Message)
	}
	return fmt.Errorf("%s %s: %w", action, kind, err)
}

package ops

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// Retry has the failed and retrying jobs with these keys, or with no keys all of the kind, tried
// again at once. It returns how many there were.
func Retry(ctx context.Context, db *pg.DB, kind string, keys ...string) (int64, error) {
	released, err := pg.GetOnce[int64](ctx, db.DB, `SELECT presstime.retry($1, VARIADIC $2::text[])`, kind, append(pq.StringArray{}, keys...))
	return released, actionError("retry", kind, err)
}

// Pause stops work of a kind, on every replica, until Resume.
func Pause(ctx context.Context, db *pg.DB, kind string) error {
	_, err := db.ExecContext(ctx, `SELECT presstime.pause($1)`, kind)
	return actionError("pause", kind, err)
}

// Resume ends a pause. If the guard of a rule holds it too, it returns the reason, and the next call ends that.
func Resume(ctx context.Context, db *pg.DB, kind string) (stillPaused string, err error) {
	// Sent twice, it would end both.
	err = pg.InTransaction(ctx, db.DB, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT presstime.resume($1)`, kind); err != nil {
			return err
		}
		return tx.GetContext(ctx, &stillPaused, `SELECT coalesce(guard_reason, '') FROM presstime.kind WHERE kind = $1`, kind)
	})
	return stillPaused, actionError("resume", kind, err)
}

func actionError(action, kind string, err error) error {
	if err == nil {
		return nil
	}
	if unknown := pq.As(err, "P0002"); unknown != nil {
		return engine.UnknownKindError(unknown.Message)
	}
	return fmt.Errorf("%s %s: %w", action, kind, err)
}

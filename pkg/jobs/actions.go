package jobs

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/internal/transaction"
	"github.com/presstime/presstime/pkg/database"
)

// UnknownKindError is the refusal of a kind that no poller has registered. It lists those that are.
type UnknownKindError string

func (e UnknownKindError) Error() string { return string(e) }

// Register gives a kind its row in the dashboard, if it has none.
func Register(ctx context.Context, db *database.DB, kind string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO presstime.kind (kind) VALUES ($1) ON CONFLICT DO NOTHING`, kind)
	return actionError("register", kind, err)
}

// Retry has the failed and retrying jobs with these keys, or with no keys all of the kind, tried
// again at once. It returns how many there were.
func Retry(ctx context.Context, db *database.DB, kind string, keys ...string) (int64, error) {
	released, err := transaction.Get[int64](ctx, db.DB, `SELECT presstime.retry($1, VARIADIC $2::text[])`, kind, append(pq.StringArray{}, keys...))
	return released, actionError("retry", kind, err)
}

// Pause stops work of a kind, on every replica, until Resume.
func Pause(ctx context.Context, db *database.DB, kind string) error {
	_, err := db.ExecContext(ctx, `SELECT presstime.pause($1)`, kind)
	return actionError("pause", kind, err)
}

// Resume ends a pause.
func Resume(ctx context.Context, db *database.DB, kind string) error {
	_, err := db.ExecContext(ctx, `SELECT presstime.resume($1)`, kind)
	return actionError("resume", kind, err)
}

func actionError(action, kind string, err error) error {
	if err == nil {
		return nil
	}
	if unknown := pq.As(err, "P0002"); unknown != nil {
		return UnknownKindError(unknown.Message)
	}
	return fmt.Errorf("%s %s: %w", action, kind, err)
}

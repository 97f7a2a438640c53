package schema

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3/lock"

	"github.com/presstime/presstime/pkg/pg"
)

// transact gives up quickly on a lock, so that writers do not queue behind it.
func transact(ctx context.Context, db *sqlx.DB, change func(*sqlx.Tx) error) error {
	return pg.InTransaction(ctx, db, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `SET LOCAL lock_timeout = '500ms'; SET LOCAL idle_in_transaction_session_timeout = '5s'`); err != nil {
			return err
		}
		return change(tx)
	})
}

// retryLocked calls try again while a lock is in its way, for five minutes.
func retryLocked(ctx context.Context, log *slog.Logger, try func() error) error {
	for patience := time.Now().Add(5 * time.Minute); ; {
		err := try()
		if pg.Classify(err) != pg.Contention || time.Now().After(patience) {
			return err
		}
		log.Info("a table is in use; trying again", "error", err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return err
		}
	}
}

// withLease holds a lease row, not an advisory lock: waiting in one of those deadlocks with another
// run's CREATE INDEX CONCURRENTLY, and does not work through PgBouncer.
func withLease(ctx context.Context, db *sqlx.DB, work func() error) error {
	const poll, longestMigration = 250 * time.Millisecond, 6 * time.Hour
	lease, err := lock.NewPostgresTableLocker(
		lock.WithTableName("presstime.migration_lease"),
		lock.WithTableLockTimeout(poll, uint64(longestMigration/poll)),
		lock.WithTableUnlockTimeout(poll, 4), // it expires by itself
		lock.WithTableRetryPolicy(func(err error) bool { return !pg.NeedsOperator(err) }),
	)
	if err != nil {
		return err
	}
	if err := lease.Lock(ctx, db.DB); err != nil {
		return fmt.Errorf("wait for other migrations: %w", err)
	}
	return errors.Join(work(), lease.Unlock(ctx, db.DB))
}

package pg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"
)

// A transaction is for changes that must not be made twice. After a lost reply database/sql sends
// a lone statement again, but never one that is in a transaction.

// ErrOutcomeUnknown marks a commit that got no answer.
var ErrOutcomeUnknown = errors.New("the database did not answer the commit, so the change may have been made")

// InTransaction commits what change does, or nothing.
func InTransaction(ctx context.Context, db *sqlx.DB, change func(*sqlx.Tx) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := change(tx); err != nil {
		return err
	}
	if err = tx.Commit(); Classify(err) == Outage && !errors.Is(err, sql.ErrTxDone) {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return err
}

// GetOnce returns the one value of a statement.
func GetOnce[T any](ctx context.Context, db *sqlx.DB, query string, args ...any) (value T, err error) {
	err = InTransaction(ctx, db, func(tx *sqlx.Tx) error { return tx.GetContext(ctx, &value, query, args...) })
	return value, err
}

// InEdit is InTransaction for an editor's change, after the statements of a prelude. Should this process freeze, the
// server ends the transaction, so that its row locks do not hold an article back.
func InEdit(ctx context.Context, db *sqlx.DB, prelude string, change func(*sqlx.Tx) error) error {
	return InTransaction(ctx, db, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "+prelude+
			"SET LOCAL idle_in_transaction_session_timeout = '5s'"); err != nil {
			return err
		}
		return change(tx)
	})
}

// Package transaction is for changes that must not be made twice. After a lost reply database/sql sends
// a lone statement again, but never one that is in a transaction.
package transaction

import (
	"context"

	"github.com/jmoiron/sqlx"
)

// Run commits what change does, or nothing.
func Run(ctx context.Context, db *sqlx.DB, change func(*sqlx.Tx) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Get returns the one value of a statement.
func Get[T any](ctx context.Context, db *sqlx.DB, query string, args ...any) (value T, err error) {
	err = Run(ctx, db, func(tx *sqlx.Tx) error { return tx.GetContext(ctx, &value, query, args...) })
	return value, err
}

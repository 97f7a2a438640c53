package database

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	presstimesql "github.com/presstime/presstime/sql"
)

//go:embed bootstrap.sql
var bootstrapSQL string

var bootstrap = NewScript[string](bootstrapSQL)

// Migrate creates or upgrades the schema, and stores zone unless that is empty. Any number of
// calls may run at once, beside working pollers.
func Migrate(ctx context.Context, db *DB, zone string) error {
	if zone != "" {
		if _, err := LoadZone(zone); err != nil {
			return err
		}
	}
	sql, err := bootstrap.Render(zone)
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, sql); err != nil {
		return fmt.Errorf("create the schema presstime: %w", err)
	}
	migrations, err := newMigrations(db)
	if err != nil {
		return err
	}
	// A migration gives up quickly on a lock, so that writers do not queue behind it, and tries again.
	for patience := time.Now().Add(5 * time.Minute); ; {
		_, err := migrations.Up(ctx)
		if err == nil {
			return db.Verify(ctx, zone)
		}
		if Code(err) != "55P03" || time.Now().After(patience) {
			return fmt.Errorf("migrate: %w", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return fmt.Errorf("migrate: %w", err)
		}
	}
}

func newMigrations(db *DB) (*goose.Provider, error) {
	files, err := fs.Sub(presstimesql.Migrations, "migrations")
	if err != nil {
		return nil, err
	}
	// A lease row, not an advisory lock: waiting in one of those deadlocks with another run's
	// CREATE INDEX CONCURRENTLY, and does not work through PgBouncer.
	const poll, longestMigration = 250 * time.Millisecond, 6 * time.Hour
	lease, err := lock.NewPostgresTableLocker(
		lock.WithTableName("presstime.migration_lease"),
		lock.WithTableLockTimeout(poll, uint64(longestMigration/poll)),
	)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, db.DB.DB, files,
		goose.WithTableName("presstime.schema_version"),
		goose.WithLocker(lease),
		goose.WithGoMigrations(goose.NewGoMigration(2, &goose.GoFunc{RunDB: buildIndexes}, nil)),
	)
}

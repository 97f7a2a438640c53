package database

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	presstimesql "github.com/presstime/presstime/sql"
)

//go:embed bootstrap.sql
var bootstrapSQL string

var bootstrap = NewScript[string](bootstrapSQL)

// Migrate creates or upgrades the schema, and stores zone unless that is empty. It changes nothing
// if Inspect objects, and never a row of a business table. Any number of calls may run at once,
// beside working pollers. It tells log of each step that can take long.
func Migrate(ctx context.Context, db *DB, zone string, log *slog.Logger) error {
	if zone != "" {
		if _, err := LoadZone(zone); err != nil {
			return err
		}
	}
	// Every pod migrates as it starts. With nothing to do, that takes no lock, and no row can stop it.
	if !upToDate(ctx, db, zone) {
		if err := upgrade(ctx, db, zone, log); err != nil {
			return err
		}
	}
	return catchUpSequences(ctx, db, log)
}

// upToDate leaves it to upgrade to meet any error again, and to report it.
func upToDate(ctx context.Context, db *DB, zone string) bool {
	if db.Verify(ctx, zone) != nil {
		return false
	}
	work, err := missingIndexes(ctx, db)
	return err == nil && len(work) == 0
}

func upgrade(ctx context.Context, db *DB, zone string, log *slog.Logger) (err error) {
	if _, err := Inspect(ctx, db, zone); err != nil {
		return err
	}
	script, err := bootstrap.Render(zone)
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, script); err != nil {
		return fmt.Errorf("create the schema presstime: %w", err)
	}
	migrations, err := newMigrations(db, log)
	if err != nil {
		return err
	}
	lease, err := newLease()
	if err != nil {
		return err
	}
	if err := lease.Lock(ctx, db.DB.DB); err != nil {
		return fmt.Errorf("wait for other migrations: %w", err)
	}
	defer func() { err = errors.Join(err, lease.Unlock(ctx, db.DB.DB)) }()

	// A migration gives up quickly on a lock, so that writers do not queue behind it, and tries again.
	for patience := time.Now().Add(5 * time.Minute); ; {
		_, err := migrations.Up(ctx)
		if err == nil {
			err = buildIndexes(ctx, db, log) // those that are newer than migration 2, or were lost since
		}
		if err == nil {
			return db.Verify(ctx, zone)
		}
		if code := Code(err); (code != "55P03" && code != "40P01") || time.Now().After(patience) {
			return fmt.Errorf("migrate: %w", err)
		}
		log.Info("a table is in use; trying again", "error", err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return fmt.Errorf("migrate: %w", err)
		}
	}
}

// newLease returns a lease row, not an advisory lock: waiting in one of those deadlocks with another
// run's CREATE INDEX CONCURRENTLY, and does not work through PgBouncer.
func newLease() (lock.Locker, error) {
	const poll, longestMigration = 250 * time.Millisecond, 6 * time.Hour
	return lock.NewPostgresTableLocker(
		lock.WithTableName("presstime.migration_lease"),
		lock.WithTableLockTimeout(poll, uint64(longestMigration/poll)),
		lock.WithTableUnlockTimeout(poll, 4), // it expires by itself
		lock.WithTableRetryPolicy(func(err error) bool { return !needsOperator(err) }),
	)
}

func newMigrations(db *DB, log *slog.Logger) (*goose.Provider, error) {
	files, err := fs.Sub(presstimesql.Migrations, "migrations")
	if err != nil {
		return nil, err
	}
	indexes := &goose.GoFunc{RunDB: func(ctx context.Context, _ *sql.DB) error { return buildIndexes(ctx, db, log) }}
	return goose.NewProvider(goose.DialectPostgres, db.DB.DB, files,
		goose.WithTableName("presstime.schema_version"),
		goose.WithGoMigrations(goose.NewGoMigration(2, indexes, nil)),
	)
}

package schema

import (
	"context"
	"database/sql"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/presstime/presstime/pkg/pg"
	presstimesql "github.com/presstime/presstime/sql"
)

// baselineVersion is the version that sql/baseline.sql stands for.
const baselineVersion = 11

// releasesVersion is the first that has releases and revisions.
const releasesVersion = 16

// must is for files that are part of the program.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func migrationFiles() []string { return must(fs.Glob(presstimesql.Migrations, "migrations/*.sql")) }

// latestVersion is the schema version of this program.
func latestVersion() int64 {
	files := migrationFiles()
	return must(goose.NumericComponent(files[len(files)-1]))
}

// tablesSQL is all that makes Presstime's own tables.
func tablesSQL() string {
	sql := bookkeepingSQL
	for _, file := range migrationFiles() {
		sql += string(must(fs.ReadFile(presstimesql.Migrations, file)))
	}
	return sql
}

var created = regexp.MustCompile(`(?m)^CREATE (?:UNLOGGED )?(TABLE|TYPE|SEQUENCE|FUNCTION|VIEW|TRIGGER) (?:IF NOT EXISTS )?(?:presstime\.)?(\w+)`)

// createdByMigrations names Presstime's own tables and types, and the definitions of version 11, each as in "view jobs".
var createdByMigrations = sync.OnceValue(func() (names []string) {
	for _, match := range created.FindAllStringSubmatch(tablesSQL(), -1) {
		names = append(names, strings.ToLower(match[1])+" "+match[2])
	}
	return names
})

func newMigrations(db *sqlx.DB) (*goose.Provider, error) {
	// Version 2 stood for the indexes on the business tables, which every run now builds if they are missing.
	indexes := &goose.GoFunc{RunDB: func(context.Context, *sql.DB) error { return nil }}
	return goose.NewProvider(goose.DialectPostgres, db.DB, must(fs.Sub(presstimesql.Migrations, "migrations")),
		goose.WithTableName("presstime.schema_version"),
		goose.WithGoMigrations(goose.NewGoMigration(2, indexes, nil)),
	)
}

// newLease returns a lease row, not an advisory lock: waiting in one of those deadlocks with another
// run's CREATE INDEX CONCURRENTLY, and does not work through PgBouncer.
func newLease() (lock.Locker, error) {
	const poll, longestMigration = 250 * time.Millisecond, 6 * time.Hour
	return lock.NewPostgresTableLocker(
		lock.WithTableName("presstime.migration_lease"),
		lock.WithTableLockTimeout(poll, uint64(longestMigration/poll)),
		lock.WithTableUnlockTimeout(poll, 4), // it expires by itself
		lock.WithTableRetryPolicy(func(err error) bool { return !pg.NeedsOperator(err) }),
	)
}

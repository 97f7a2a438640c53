package pgtest

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

const templateName = "migrated"

var template struct {
	once sync.Once
	err  error
}

// New creates a database with the current schema, and returns a pool for it and its URL.
func New(t testing.TB) (*pg.DB, string) {
	t.Helper()
	server := Server(t)
	template.once.Do(func() {
		ctx := context.Background()
		if template.err = server.CreateDatabase(ctx, templateName, ""); template.err != nil {
			return
		}
		var db *pg.DB
		if db, template.err = pg.Open(server.URL(templateName)); template.err != nil {
			return
		}
		defer func() { _ = db.Close() }()
		if template.err = Migrate(ctx, db, ""); template.err == nil {
			_, template.err = db.ExecContext(ctx, `DELETE FROM presstime.origin`) // or each copy would count as a restore
		}
	})
	if template.err != nil {
		t.Fatal(template.err)
	}
	url := copyURL(t, templateName)
	db := Open(t, url)
	if err := schema.Verify(t.Context(), db, ""); err != nil {
		t.Fatal(err)
	}
	Exec(t, db, `SELECT presstime.adopt_copy()`) // or its sinks would start paused
	return db, url
}

// Migrate migrates a database, and verifies it as a program does when it starts. An empty zone keeps the stored one.
func Migrate(ctx context.Context, db *pg.DB, zone string) error {
	if _, err := schema.Migrate(ctx, db.DB, schema.Request{Zone: zone}, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	return schema.Verify(ctx, db, zone)
}

// Open returns a pool that is closed when the test ends.
func Open(t testing.TB, url string) *pg.DB {
	t.Helper()
	db, err := pg.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Exec runs SQL that must succeed.
func Exec(t testing.TB, db *pg.DB, sql string, args ...any) {
	t.Helper()
	if _, err := db.ExecContext(t.Context(), sql, args...); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

// Get returns the one row of a query that must succeed.
func Get[T any](t testing.TB, db *pg.DB, sql string, args ...any) T {
	t.Helper()
	var row T
	if err := db.GetContext(t.Context(), &row, sql, args...); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return row
}

// Want fails the test unless the query returns want.
func Want[T comparable](t testing.TB, db *pg.DB, want T, sql string, args ...any) {
	t.Helper()
	if got := Get[T](t, db, sql, args...); got != want {
		t.Errorf("%s\n got %+v\nwant %+v", sql, got, want)
	}
}

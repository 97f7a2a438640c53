package pgtest

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

// template is a database that is migrated once, and copied for each test.
type template struct {
	name    string
	request schema.Request

	once sync.Once
	err  error
}

var (
	withArticles    = template{name: "with_articles"}
	withoutArticles = template{name: "without_articles", request: schema.Request{NoArticles: true}}
)

// New creates a database with the current schema, and returns a pool for it and its URL.
func New(t testing.TB) (*pg.DB, string) {
	t.Helper()
	return withArticles.copy(t)
}

// NewWithoutArticles is New for an installation of `poller migrate --no-articles`.
func NewWithoutArticles(t testing.TB) (*pg.DB, string) {
	t.Helper()
	return withoutArticles.copy(t)
}

func (m *template) create(ctx context.Context, server *Postgres) error {
	if err := server.CreateDatabase(ctx, m.name, ""); err != nil {
		return err
	}
	db, err := pg.Open(server.URL(m.name))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if _, err = schema.Migrate(ctx, db.DB, m.request, slog.New(slog.DiscardHandler)); err == nil && !m.request.NoArticles {
		_, err = db.ExecContext(ctx, `DELETE FROM presstime.origin`) // or each copy would count as a restore
	}
	return err
}

func (m *template) copy(t testing.TB) (*pg.DB, string) {
	t.Helper()
	server := Server(t)
	if m.once.Do(func() { m.err = m.create(context.Background(), server) }); m.err != nil {
		t.Fatal(m.err)
	}
	url := copyURL(t, m.name)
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

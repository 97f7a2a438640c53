package pg_test

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

//go:embed testdata/leadnews.sql
var leadnewsSQL string

const shanghai = "Asia/Shanghai"

func TestMain(m *testing.M) { pgtest.Main(m) }

// leadnews returns a database that came from MySQL and has not been migrated, and its URL.
func leadnews(t *testing.T) (*pg.DB, string) {
	t.Helper()
	url := pgtest.EmptyURL(t)
	db := pgtest.Open(t, url)
	pgtest.Exec(t, db, leadnewsSQL)
	return db, url
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
}

package pgtest

import (
	"testing"

	"github.com/presstime/presstime/pkg/pg"
)

// Race runs a claim, and commits the SQL after the claim has taken its snapshot and before it locks
// a row. The claim is held where it asks whether its kind is paused, which none is from then on.
func Race(t testing.TB, db *pg.DB, sql string, claim func() error) {
	t.Helper()
	Exec(t, db, `CREATE OR REPLACE FUNCTION presstime.is_paused(kind text) RETURNS boolean STABLE LANGUAGE plpgsql
	             SET lock_timeout = 0 AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN false; END'`)
	other := db.MustBeginTx(t.Context(), nil)
	other.MustExecContext(t.Context(), `SELECT pg_advisory_xact_lock(1); `+sql)

	claimed := make(chan error, 1)
	go func() { claimed <- claim() }()
	Eventually(t, "the claim to begin", func() bool {
		return Get[bool](t, db, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	})
	if err := other.Commit(); err != nil {
		t.Fatal(err)
	}
	if err := <-claimed; err != nil {
		t.Fatal(err)
	}
}

package pgtest_test

import (
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestAPromotedStandbyHasEveryCommitAndCanHaveAStandbyOfItsOwn(t *testing.T) {
	t.Parallel()
	primary, err := pgtest.StartPostgres(t.Context(), pgtest.PostgresOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, primary.Stop()) })
	pgtest.Exec(t, pgtest.Open(t, primary.URL("postgres")), `CREATE TABLE rounds (n int)`)

	for round := range 2 {
		standby, err := primary.StartStandby(t.Context(), 0)
		must(t, err)
		must(t, primary.SetSynchronous(t.Context(), true))
		pgtest.Exec(t, pgtest.Open(t, primary.URL("postgres")), `INSERT INTO rounds VALUES (1)`)
		db := pgtest.Open(t, standby.URL("postgres"))
		pgtest.Want(t, db, true, `SELECT pg_is_in_recovery()`)

		must(t, primary.Crash())
		_ = primary.Stop() // It reports the crash.
		primary = standby
		must(t, primary.Promote(t.Context()))
		pgtest.Exec(t, db, `UPDATE rounds SET n = n + 1`)
		pgtest.Want(t, db, round+1, `SELECT count(*) FROM rounds`)
	}
}

package devstack_test

import (
	"testing"

	"github.com/presstime/presstime/pkg/devstack"
	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

func TestAPromotedStandbyHasEveryCommitAndCanHaveAStandbyOfItsOwn(t *testing.T) {
	t.Parallel()
	primary, err := devstack.StartPostgres(t.Context(), devstack.PostgresOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, primary.Stop()) })
	dbtest.Exec(t, dbtest.Open(t, primary.URL("postgres")), `CREATE TABLE rounds (n int)`)

	for round := range 2 {
		standby, err := primary.StartStandby(t.Context(), 0)
		must(t, err)
		must(t, primary.SetSynchronous(t.Context(), true))
		dbtest.Exec(t, dbtest.Open(t, primary.URL("postgres")), `INSERT INTO rounds VALUES (1)`)
		db := dbtest.Open(t, standby.URL("postgres"))
		dbtest.Want(t, db, true, `SELECT pg_is_in_recovery()`)

		must(t, primary.Crash())
		_ = primary.Stop() // It reports the crash.
		primary = standby
		must(t, primary.Promote(t.Context()))
		dbtest.Exec(t, db, `UPDATE rounds SET n = n + 1`)
		dbtest.Want(t, db, round+1, `SELECT count(*) FROM rounds`)
	}
}

package pgtest_test

import (
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/pgtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCommittedRowsSurviveACrash(t *testing.T) {
	t.Parallel()
	postgres, err := pgtest.StartPostgres(t.Context(), pgtest.PostgresOptions{Settings: []string{"work_mem=7MB"}})
	must(t, err)
	t.Cleanup(func() { must(t, postgres.Stop()) })
	must(t, postgres.CreateDatabase(t.Context(), "news", ""))
	db := sqlx.MustOpen("postgres", postgres.URL("news"))
	t.Cleanup(func() { must(t, db.Close()) })
	db.SetMaxIdleConns(0)
	db.MustExec(`CREATE TABLE logged AS SELECT '头条' AS title; CREATE UNLOGGED TABLE unlogged AS SELECT 1`)

	must(t, postgres.Crash())
	if db.Ping() == nil {
		t.Fatal("the server still answers after the crash")
	}
	must(t, postgres.Start())

	// Only crash recovery empties an unlogged table.
	var got string
	must(t, db.Get(&got, `
		SELECT concat_ws(' ', length(title), pg_xact_commit_timestamp(xmin) IS NOT NULL,
		                 (SELECT count(*) FROM unlogged), current_setting('work_mem'))
		FROM logged`))
	if want := "2 t 0 7MB"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

package pg_test

import (
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

func TestAStatementsTimeLimitStartsOnceItHasAConnection(t *testing.T) {
	const limit = time.Second
	db := pgtest.Open(t, pgtest.EmptyURL(t))
	db.SetMaxOpenConns(1)
	waited := make(chan error)
	if err := db.Reserve(t.Context(), func(own *pg.DB) error {
		go func() {
			_, err := db.Within(limit).ExecContext(t.Context(), `SELECT`)
			waited <- err
		}()
		pgtest.Eventually(t, "the wait", func() bool { return db.SinceLongWait() == 0 })
		_, err := own.ExecContext(t.Context(), `SELECT pg_sleep(0.1)`) // the wait has now outlasted the limit
		return err
	}); err != nil {
		t.Fatal(err)
	}
	if err := <-waited; err != nil {
		t.Errorf("the wait counted: %v", err)
	}

	db.SetDefaultLimit(10 * time.Millisecond)
	if _, err := db.ExecContext(t.Context(), `SELECT pg_sleep(60)`); err == nil {
		t.Error("the limit did not")
	}
}

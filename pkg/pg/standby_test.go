package pg_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

func startPostgres(t *testing.T) *pgtest.Postgres {
	t.Helper()
	postgres, err := pgtest.StartPostgres(t.Context(), pgtest.PostgresOptions{})
	must(t, err)
	t.Cleanup(func() { _ = postgres.Stop() })
	return postgres
}

// startSynchronous returns a primary with the table note, its synchronous standby, and a pool on the primary.
func startSynchronous(t *testing.T) (postgres, standby *pgtest.Postgres, admin *pg.DB) {
	t.Helper()
	postgres = startPostgres(t)
	admin = pgtest.Open(t, postgres.URL("postgres"))
	pgtest.Exec(t, admin, `CREATE TABLE note (n int)`)
	standby, err := postgres.StartStandby(t.Context(), 0)
	must(t, err)
	t.Cleanup(func() { _ = standby.Stop() })
	must(t, postgres.SetSynchronous(t.Context(), true))
	return postgres, standby, admin
}

func TestACommitThatWaitsForAStandbyIsNeverCancelledAndKeepsItsPlace(t *testing.T) {
	t.Parallel()
	postgres, standby, admin := startSynchronous(t)
	db := pgtest.Open(t, postgres.URL("postgres"))
	db.SetMaxOpenConns(3)
	count := func(event string) int {
		return pgtest.Get[int](t, admin, `SELECT count(*) FROM pg_stat_activity WHERE wait_event = $1`, event)
	}
	// giveUp ends a call's context once the server has it waiting for event.
	giveUp := func(event string, call func(context.Context) error) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		before, ended := count(event), make(chan error, 1)
		go func() { ended <- call(ctx) }()
		pgtest.Eventually(t, event, func() bool { return count(event) > before })
		cancel()
		wantError(t, <-ended)
	}

	giveUp("PgSleep", func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, `INSERT INTO note SELECT 0 FROM pg_sleep(600)`)
		return err
	})
	pgtest.Eventually(t, "a statement that is only slow to be cancelled", func() bool { return count("PgSleep") == 0 })

	must(t, standby.Crash())
	giveUp("SyncRep", func(ctx context.Context) error {
		_, err := pg.GetOnce[int](ctx, db.DB, `INSERT INTO note VALUES (1) RETURNING n`)
		return err
	})
	giveUp("SyncRep", func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, `INSERT INTO note VALUES ($1)`, 2)
		return err
	})
	pgtest.Eventually(t, "both to be counted", func() bool { return db.WaitingCommits() == 2 })
	if _, err := pg.GetOnce[int](t.Context(), db.DB, `SELECT 1`); !errors.Is(err, pg.ErrStandbyAway) {
		t.Errorf("a transaction could take the readers' last connection: %v", err)
	}
	pgtest.Want(t, db, 0, `SELECT count(*) FROM note`)

	// Its rows are too many for the server's buffer, so most arrive before the commit.
	script := pg.NewScript[int](`WITH w AS (INSERT INTO note VALUES ({{.}})) SELECT generate_series(1, 10000)`)
	_, err := pg.Select[int](t.Context(), db, pg.Limits{Statement: 500 * time.Millisecond}, script, 3)
	wantError(t, err)
	if _, err := db.ExecContext(t.Context(), `INSERT INTO note VALUES (4)`); !errors.Is(err, pg.ErrStandbyAway) {
		t.Errorf("a fourth connection: %v", err)
	}
	pgtest.Want(t, admin, 0, `SELECT count(*) FROM note`)
	if waiting := count("SyncRep"); waiting != 3 {
		t.Errorf("%d commits are waiting, want 3", waiting)
	}

	must(t, standby.Start())
	pgtest.Eventually(t, "the pool to be free again", func() bool { return db.WaitingCommits() == 0 && db.PingContext(t.Context()) == nil })
	pgtest.Want(t, db, "1 2 3", `SELECT string_agg(n::text, ' ' ORDER BY n) FROM note`)
}

func TestABurstOfWritersLeavesReadersHalfOfThePoolWhileAStandbyIsAway(t *testing.T) {
	t.Parallel()
	postgres, standby, _ := startSynchronous(t)
	must(t, standby.Crash())
	db := pgtest.Open(t, postgres.URL("postgres"))
	db.SetMaxOpenConns(4)
	ended := make(chan error, 8)
	for range cap(ended) {
		go func() {
			_, err := pg.GetOnce[int](t.Context(), db.DB, `INSERT INTO note VALUES (1) RETURNING n`)
			ended <- err
		}()
	}
	pgtest.Eventually(t, "all but two to be refused", func() bool { return len(ended) == 6 })
	pgtest.Want(t, db, 0, `SELECT count(*) FROM note`)
	must(t, postgres.SetSynchronous(t.Context(), false))
	pgtest.Eventually(t, "those two to end", func() bool { return len(ended) == 8 })
	pgtest.Want(t, db, 2, `SELECT count(*) FROM note`)
}

func TestASlowStatementIsCancelledBesideCommitsThatAStandbyKeepsConfirming(t *testing.T) {
	t.Parallel()
	postgres, standby, admin := startSynchronous(t)
	follower := pgtest.Open(t, standby.URL("postgres"))
	pgtest.Exec(t, follower, `ALTER SYSTEM SET recovery_min_apply_delay = '20ms'`)
	pgtest.Exec(t, follower, `SELECT pg_reload_conf()`)

	// Between them, these have a commit waiting at every moment.
	writer := pgtest.Open(t, postgres.URL("postgres")+"&synchronous_commit=remote_apply")
	var writers sync.WaitGroup
	var enough atomic.Bool
	defer writers.Wait()
	defer enough.Store(true)
	for range 6 {
		writers.Go(func() {
			for !enough.Load() {
				_, _ = writer.ExecContext(t.Context(), `INSERT INTO note SELECT 1 FROM pg_sleep(random() / 200)`)
			}
		})
	}

	db := pgtest.Open(t, postgres.URL("postgres"))
	sleeping := func() bool {
		return pgtest.Get[bool](t, admin, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE state = 'active' AND query = 'SELECT pg_sleep(600)')`)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	writers.Go(func() { _, _ = db.ExecContext(ctx, `SELECT pg_sleep(600)`) })
	pgtest.Eventually(t, "the statement to begin", sleeping)
	cancel()
	pgtest.Eventually(t, "it to be cancelled", func() bool { return !sleeping() })
}

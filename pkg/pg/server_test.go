package pg_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestAStatementOutlastsASilenceUnlessItsAddressHasMovedToAnotherServer(t *testing.T) {
	t.Parallel()
	primary := startPostgres(t)
	standby, err := primary.StartStandby(t.Context(), 0)
	must(t, err)
	t.Cleanup(func() { _ = standby.Stop() })
	path, err := pgtest.NewProxy(primary.Addr())
	must(t, err)
	t.Cleanup(path.Close)
	virtual, err := pgtest.NewProxy(path.Addr())
	must(t, err)
	t.Cleanup(virtual.Close)
	db := pgtest.Open(t, virtual.Reroute(path.Reroute(primary.URL("postgres"))))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()

	const process = `SELECT pg_backend_pid()`
	before := pgtest.Get[int](t, db, process)
	path.Silence()
	time.AfterFunc(4500*time.Millisecond, path.Restore) // the watchdog has given up once by then
	pgtest.Want(t, db, before, process)

	path.Silence()
	must(t, standby.Promote(ctx))
	virtual.Retarget(standby.Addr())
	var answeredBy string
	must(t, db.GetContext(ctx, &answeredBy, `SELECT '127.0.0.1:' || inet_server_port()`))
	if answeredBy != standby.Addr() {
		t.Errorf("answered by %s, want %s", answeredBy, standby.Addr())
	}
}

func TestAFormerPrimaryThatTakesWritesIsLeftAndNotGoneBackTo(t *testing.T) {
	t.Parallel()
	former := startPostgres(t)
	promoted, err := former.StartStandby(t.Context(), 0)
	must(t, err)
	t.Cleanup(func() { _ = promoted.Stop() })
	port := func(server *pgtest.Postgres) string { return strings.TrimPrefix(server.Addr(), "127.0.0.1:") }
	both := strings.Replace(former.URL("postgres"), former.Addr(), "", 1) +
		"&target_session_attrs=read-write&host=127.0.0.1,127.0.0.1&port=" + port(former) + "," + port(promoted)
	const answeredBy = `SELECT inet_server_port()::text`
	running := pgtest.Open(t, both)
	pgtest.Want(t, running, port(former), answeredBy)

	must(t, promoted.Promote(t.Context()))
	db := pgtest.Open(t, both)
	db.SetMaxIdleConns(0)
	var first sync.WaitGroup
	for range 4 {
		first.Go(func() {
			var got string
			if err := db.GetContext(t.Context(), &got, answeredBy); err != nil || got != port(promoted) {
				t.Errorf("a program that starts is answered by %q (%v), want %s", got, err, port(promoted))
			}
		})
	}
	first.Wait()
	pgtest.Eventually(t, "one that was running to move", func() bool { return pgtest.Get[string](t, running, answeredBy) == port(promoted) })

	must(t, promoted.Crash())
	wantError(t, db.PingContext(t.Context()), "former primary")
	must(t, promoted.Start())
	pgtest.Want(t, db, port(promoted), answeredBy)
}

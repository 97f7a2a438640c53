package pgtest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	started   atomic.Pointer[Postgres]
	databases atomic.Int64

	server = sync.OnceValues(func() (*Postgres, error) {
		postgres, err := StartPostgres(context.Background(), PostgresOptions{})
		started.Store(postgres)
		return postgres, err
	})
)

// Main is the body of TestMain. It runs the tests and then stops the server,
// if any of them started it. It returns, so TestMain can defer its own clean-up.
func Main(m *testing.M) {
	m.Run()
	if postgres := started.Load(); postgres != nil {
		if err := postgres.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stop PostgreSQL:", err)
			os.Exit(1)
		}
	}
}

// Server is the PostgreSQL that the tests of this binary share.
func Server(t testing.TB) *Postgres {
	t.Helper()
	postgres, err := server()
	if err != nil {
		t.Fatal(err)
	}
	return postgres
}

// UniqueName is a name for a database or role that no other test has.
func UniqueName() string {
	return fmt.Sprintf("test_%d", databases.Add(1))
}

// EmptyURL creates a database with nothing in it.
func EmptyURL(t testing.TB) string {
	t.Helper()
	return copyURL(t, "")
}

// copyURL copies a template for the time of a test. Left behind, the copies would keep the disk and autovacuum busy.
func copyURL(t testing.TB, template string) string {
	t.Helper()
	postgres, name := Server(t), UniqueName()
	if err := postgres.CreateDatabase(t.Context(), name, template); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := postgres.DropDatabase(context.Background(), name); err != nil {
			t.Error(err)
		}
	})
	return postgres.URL(name)
}

// Eventually waits until cond holds. Its deadline is generous, so that only a
// wrong outcome fails the test and a loaded machine does not.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	const patience = 30 * time.Second
	for start := time.Now(); !cond(); {
		waited := time.Since(start)
		if waited > patience {
			t.Fatalf("still waiting after %s for: %s", patience, what)
		}
		time.Sleep(min(20*time.Millisecond+waited/4, 200*time.Millisecond)) // Asking takes time from what is waited for.
	}
}

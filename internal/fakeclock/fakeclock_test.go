//go:build integration

package fakeclock_test

import (
	"testing"
	"time"

	"github.com/presstime/presstime/internal/fakeclock"
	"github.com/presstime/presstime/pkg/devstack"
	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

func TestTheServersClockJumpsBothWays(t *testing.T) {
	clock, err := fakeclock.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = clock.Close() })
	postgres, err := devstack.StartPostgres(t.Context(), devstack.PostgresOptions{Env: clock.Env()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = postgres.Stop() })
	db := dbtest.Open(t, postgres.URL("postgres"))
	for _, offset := range []time.Duration{2 * time.Hour, -time.Hour, 0} {
		if err := clock.Set(offset); err != nil {
			t.Fatal(err)
		}
		if got := time.Until(dbtest.Get[time.Time](t, db, `SELECT now()`)); (got - offset).Abs() > time.Minute {
			t.Errorf("the clock is off by %s, want %s", got, offset)
		}
	}
}

//go:build integration

package pgtest_test

import (
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestTheServersClockJumpsBothWays(t *testing.T) {
	clock, err := pgtest.NewClock()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = clock.Close() })
	postgres, err := pgtest.StartPostgres(t.Context(), pgtest.PostgresOptions{Env: clock.Env()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = postgres.Stop() })
	db := pgtest.Open(t, postgres.URL("postgres"))
	for _, offset := range []time.Duration{2 * time.Hour, -time.Hour, 0} {
		if err := clock.Set(offset); err != nil {
			t.Fatal(err)
		}
		if got := time.Until(pgtest.Get[time.Time](t, db, `SELECT now()`)); (got - offset).Abs() > time.Minute {
			t.Errorf("the clock is off by %s, want %s", got, offset)
		}
	}
}

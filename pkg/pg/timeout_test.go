package pg

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPauseUsesNoneOfAnyLimitAroundIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		outer, cancel := After(t.Context(), 10*time.Second)
		defer cancel()
		inner, cancel := After(outer, 3*time.Second)
		defer cancel()

		time.Sleep(time.Second)
		first, second := Pause(inner), Pause(inner)
		time.Sleep(time.Minute)
		first()
		time.Sleep(time.Minute)
		if deadline, _ := outer.Deadline(); time.Until(deadline) != 9*time.Second {
			t.Errorf("the outer limit has %s left, want 9s", time.Until(deadline))
		}
		second()

		for i, ctx := range []context.Context{inner, outer} {
			<-ctx.Done()
			want := 2*time.Minute + []time.Duration{3 * time.Second, 10 * time.Second}[i]
			if took := time.Since(start); took != want || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
				t.Errorf("limit %d ended after %s with %v, want after %s", i, took, ctx.Err(), want)
			}
		}
	})
}

package election

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestAShiftStoppedAtTheDeadlineKeepsItsCause(t *testing.T) {
	t.Parallel()
	lifetime := errors.New("the lifetime is over")
	for range 200 {
		end := time.Now().Add(200 * time.Microsecond)
		parent, release := context.WithDeadlineCause(t.Context(), end, lifetime)
		ctx, cancel := shiftContext(parent)
		for time.Now().Before(end) { // a sleep would let the parent's timer fire first
			continue
		}
		cancel()
		release()
		if cause := context.Cause(ctx); !errors.Is(cause, lifetime) {
			t.Fatalf("the cause is %v, want %v", cause, lifetime)
		}
	}
}

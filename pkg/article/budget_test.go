package article

import (
	"context"
	"testing"
	"testing/synctest"
)

// queue asks for a share in the background. The channel has it once it is given.
func queue(ctx context.Context, b *Budget, bytes int64) chan Share {
	given := make(chan Share, 1)
	go func() {
		if share, err := b.Take(ctx, bytes); err == nil {
			given <- share
		}
	}()
	synctest.Wait()
	return given
}

func TestOversizeWorkRunsAloneAndSmallWorkPassesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(3200)
		first := <-queue(t.Context(), b, 2000)
		if first.Wanted() {
			t.Error("a share is wanted while nobody waits")
		}
		oversize, next := queue(t.Context(), b, 1_000_000), queue(t.Context(), b, 101)
		if len(oversize)+len(next) > 0 || !first.Wanted() {
			t.Fatal("large shares did not queue in order")
		}
		if small := <-queue(t.Context(), b, 100); small.Wanted() {
			t.Error("a small share is wanted by large ones")
		}
		first.Release()
		first.Release()
		alone := <-oversize
		if synctest.Wait(); len(next) > 0 {
			t.Fatal("a share was given beside an oversize one")
		}
		alone.Release()
		<-next
	})
}

func TestSmallSharesAreBoundedTooAndAWaitCanBeGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(3200)
		var last Share
		for range 8 {
			last = <-queue(t.Context(), b, 100)
		}
		ctx, cancel := context.WithCancel(t.Context())
		ninth := queue(ctx, b, 100)
		cancel()
		if synctest.Wait(); len(ninth) > 0 || last.Wanted() {
			t.Error("the ninth share was given, or still waits")
		}
	})
}

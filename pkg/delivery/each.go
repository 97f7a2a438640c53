package delivery

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Each is Send for a destination that takes one item at a time. It has so many in flight, and
// keeps those of one article in order. It starts no more once the destination seems to be out,
// or when too little time is left for a slow answer.
func Each(ctx context.Context, items []Item, inFlight int, send func(context.Context, Item) error) []error {
	outcomes := All(len(items), ErrNotTried)
	lastStart := time.Now().Add(startWindow)
	var outagesInARow atomic.Int64
	var held atomic.Bool

	var group errgroup.Group
	group.SetLimit(inFlight)
	for _, chain := range byArticle(items) {
		group.Go(func() error {
			for n, i := range chain {
				if Expired(ctx) || time.Now().After(lastStart) || held.Load() || outagesInARow.Load() >= int64(inFlight) {
					break
				}
				outcomes[i] = send(ctx, items[i])
				if _, told := errors.AsType[SlowDown](outcomes[i]); told {
					held.Store(true)
				}
				if isOutage(outcomes[i]) {
					outagesInARow.Add(1)
					for _, later := range chain[n+1:] {
						outcomes[later] = outcomes[i]
					}
					break
				}
				outagesInARow.Store(0)
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in outcomes
	return outcomes
}

// Expired reports whether it is too late to begin a write, or its lease is lost. It reads the clock, because the timer
// of a context has not yet fired in a process that has just been thawed.
func Expired(ctx context.Context) bool {
	deadline, bounded := ctx.Deadline()
	return ctx.Err() != nil || (bounded && time.Now().After(deadline)) || !LeaseOf(ctx).Held()
}

func isOutage(outcome error) bool {
	_, refused := errors.AsType[Refusal](outcome)
	return outcome != nil && !refused && !errors.Is(outcome, ErrNotTried) && !errors.Is(outcome, errExpired)
}

// byArticle groups the indexes of items. An item with no article is a group of its own.
func byArticle(items []Item) [][]int {
	var groups [][]int
	groupOf := map[int64]int{}
	for i, item := range items {
		if item.ArticleID != nil {
			if g, seen := groupOf[*item.ArticleID]; seen {
				groups[g] = append(groups[g], i)
				continue
			}
			groupOf[*item.ArticleID] = len(groups)
		}
		groups = append(groups, []int{i})
	}
	return groups
}

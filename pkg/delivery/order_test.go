package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
)

// forEachFeed runs a test with an outbox whose sink takes one item at a time, and always fails on
// the articles 1 and 2.
func forEachFeed(t *testing.T, test func(*fixture, *delivery.Outbox)) {
	t.Parallel()
	for name, feed := range map[string]delivery.Feed{"events": delivery.Events, "states": delivery.States, "copies": delivery.Copies} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			traits := delivery.Traits{Feed: feed, Batch: 10, Events: []string{"*"}}
			test(f, f.outbox("a", scripted{traits, func(ctx context.Context, items []delivery.Item) []error {
				return delivery.Each(ctx, items, 1, func(_ context.Context, item delivery.Item) error {
					if *item.ArticleID <= 2 {
						return errors.New("crashes the receiver")
					}
					return nil
				})
			}}, nil))
		})
	}
}

const undelivered = `SELECT string_agg(event_id::text, ' ' ORDER BY event_id) FROM presstime.delivery`

func TestItemsThatAlwaysFailHoldUpNoNewOne(t *testing.T) {
	forEachFeed(t, func(f *fixture, o *delivery.Outbox) {
		f.publish(1, 25)
		for range 3 {
			f.endBackoff()
			f.drain(o)
		}
		f.want("1 2", undelivered)
		f.want("0 2 23", `SELECT concat_ws(' ', due, retrying, done_last_hour) FROM presstime.dashboard WHERE kind = 'deliver:a'`)
	})
}

func TestItemsThatAlwaysFailHoldUpNoneThatFailedOnce(t *testing.T) {
	forEachFeed(t, func(f *fixture, o *delivery.Outbox) {
		f.publish(1, 3)
		f.exec(`UPDATE presstime.delivery SET attempts = 1, last_error = 'no answer'`)
		for range 3 {
			f.exec(`UPDATE presstime.delivery SET next_attempt_at = least(next_attempt_at, now())`)
			f.drain(o)
		}
		f.want("1 2", undelivered)
	})
}

func TestANewEventBringsForwardOnlyItsArticlesEarlierOnes(t *testing.T) {
	f := parallelFixture(t)
	var sent []int64
	o := f.outbox("a", scripted{delivery.Traits{Batch: 10, Events: []string{"*"}}, func(_ context.Context, items []delivery.Item) []error {
		for _, item := range items {
			sent = append(sent, item.EventID)
		}
		return delivery.All(len(items), nil)
	}}, nil)
	const tick = `INSERT INTO presstime.event (type, data) VALUES ('schedule.daily', '{}')`
	f.publish(1, 2)
	f.exec(tick)
	f.exec(`UPDATE presstime.delivery SET attempts = 1, last_error = 'no answer'`)
	f.enable(2, 0)
	f.exec(tick)
	f.drain(o)
	if got := fmt.Sprint(sent); got != "[2 4 5 1 3]" {
		t.Errorf("the events went in the order %s, want [2 4 5 1 3]", got)
	}
}

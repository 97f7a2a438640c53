package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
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

func TestARemovalGoesBeforeABacklogAndAfterItsArticlesEvents(t *testing.T) {
	t.Parallel()
	for feed, want := range map[delivery.Feed]string{
		delivery.Events: "[article.published 5000 article.down 5000 article.published 1]",
		delivery.States: "[article.published 5000 article.down 5000 article.published 1]",
		delivery.Copies: "[article.down 5000 article.published 1 article.published 2]",
	} {
		f := newFixture(t)
		var sent []string
		o := f.outbox("a", scripted{delivery.Traits{Feed: feed, Batch: 10, Events: []string{"*"}}, func(_ context.Context, items []delivery.Item) []error {
			for _, item := range items {
				sent = append(sent, fmt.Sprint(item.Type, " ", *item.ArticleID))
			}
			return delivery.All(len(items), nil)
		}}, nil)
		f.publish(1, 5000)
		f.enable(5000, 0)
		if feed == delivery.Copies { // one that has failed goes first too
			f.exec(`UPDATE presstime.delivery SET attempts = 1, last_error = 'no answer' WHERE removal`)
		}
		_, err := o.Pass(t.Context(), engine.Pass{})
		if got := fmt.Sprint(sent[:3]); got != want || err != nil {
			t.Errorf("the first were %s, want %s: %v", got, want, err)
		}
	}
}

func TestManyRemovalsOvertakeNoEventOfTheirOwnArticle(t *testing.T) {
	f := parallelFixture(t)
	last := map[int64]int64{}
	o := f.outbox("a", scripted{delivery.Traits{Batch: 4, Events: []string{"*"}}, func(_ context.Context, items []delivery.Item) []error {
		for _, item := range items {
			if item.EventID < last[*item.ArticleID] || len(items) > 8 {
				t.Errorf("event %d came after %d, in a batch of %d", item.EventID, last[*item.ArticleID], len(items))
			}
			last[*item.ArticleID] = item.EventID
		}
		return delivery.All(len(items), nil)
	}}, nil)
	f.publish(1, 6)
	for range 9 {
		f.exec(`UPDATE wm_news SET status = 4`)
		f.publishApproved()
	}
	f.exec(`UPDATE wm_news SET enable = 0`)
	f.deliverAll(o)
}

func TestRemovalsThatAlwaysFailHoldUpNoPage(t *testing.T) {
	f := parallelFixture(t)
	o := f.outbox("a", scripted{delivery.Traits{Feed: delivery.Copies, Batch: 10}, func(ctx context.Context, items []delivery.Item) []error {
		return delivery.Each(ctx, items, 2, func(_ context.Context, item delivery.Item) error {
			if !item.Article.Visible {
				return errors.New("may not delete")
			}
			return nil
		})
	}}, nil)
	f.publish(1, 30)
	f.drain(o)
	f.exec(`UPDATE wm_news SET enable = 0`)
	f.exec(`UPDATE presstime.delivery SET attempts = 1, last_error = 'may not delete'`)
	f.publish(31, 31)
	for range 4 { // two removals may fail before the page's goroutine has begun
		f.endBackoff()
		f.drain(o)
	}
	f.want("0 30", `SELECT due || ' ' || retrying FROM presstime.dashboard WHERE kind = 'deliver:a'`)
}

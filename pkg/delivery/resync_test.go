package delivery_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/poll"
)

func TestAResyncThatLeavesArticlesOutSaysSo(t *testing.T) {
	f := parallelFixture(t)
	f.publish(1, 3)
	o := f.outbox("a", scripted{delivery.Traits{Feed: delivery.Copies, Batch: 10}, func(ctx context.Context, items []delivery.Item) []error {
		return delivery.Each(ctx, items, 2, func(_ context.Context, item delivery.Item) error {
			if item.Article.ID == 2 {
				return errors.New("HTTP 429")
			}
			return nil
		})
	}}, nil)
	if err := o.Resync(t.Context(), func(poll.Result) {}); err == nil || !strings.Contains(err.Error(), "HTTP 429") {
		t.Errorf("got %v", err)
	}
}

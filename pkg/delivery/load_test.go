package delivery_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
)

func TestABatchOfArticlesIsBoundedInBytesAndCutsNone(t *testing.T) {
	f := parallelFixture(t)
	var batches [][]int
	o := f.outbox("site", scripted{delivery.Traits{Feed: delivery.Copies, Batch: 10}, func(_ context.Context, items []delivery.Item) []error {
		var sizes []int
		for _, item := range items {
			sizes = append(sizes, (len(item.Article.Content)+len(item.Article.Labels))/1_000_000)
		}
		batches = append(batches, sizes)
		return delivery.All(len(items), nil)
	}}, nil)
	f.publish(1, 5)
	f.unseen(`UPDATE ap_article_content SET content = repeat('x', ('{2,2,9,2,0}'::int[])[n.id] * 1000000) FROM wm_news n WHERE n.article_id = ap_article_content.article_id;
	        UPDATE ap_article SET labels = repeat('x', 3000000) WHERE id = (SELECT article_id FROM wm_news WHERE id = 5)`)
	f.drain(o)
	if got, want := fmt.Sprint(batches), "[[2 2] [9] [2] [3]]"; got != want {
		t.Errorf("the batches had %s MB, want %s", got, want)
	}
}

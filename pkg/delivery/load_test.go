package delivery_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

func TestABatchOfArticlesIsBoundedInBytesAndCutsNone(t *testing.T) {
	f := sinktest.Parallel(t)
	var batches [][]int
	o := f.Outbox("site", scripted{opts: delivery.Options{Feed: delivery.Copies, BatchSize: 10}, send: func(_ context.Context, batch delivery.Batch) []error {
		var sizes []int
		for _, item := range batch.Items {
			sizes = append(sizes, (len(item.Article.Content)+len(item.Article.Labels))/1_000_000)
		}
		batches = append(batches, sizes)
		return batch.All(nil)
	}})
	f.Publish(1, 5)
	f.Unseen(`UPDATE ap_article_content SET content = repeat('x', ('{2,2,9,2,0}'::int[])[n.id] * 1000000) FROM wm_news n WHERE n.article_id = ap_article_content.article_id;
	        UPDATE ap_article SET labels = repeat('x', 3000000) WHERE id = (SELECT article_id FROM wm_news WHERE id = 5)`)
	f.Drain(o)
	if got, want := fmt.Sprint(batches), "[[2 2] [9] [2] [3]]"; got != want {
		t.Errorf("the batches had %s MB, want %s", got, want)
	}
}

func TestLargeEventsGoInSmallerBatches(t *testing.T) {
	f := sinktest.Parallel(t)
	o := f.Webhook("a", webhook.Config{URL: sinktest.Serve(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }),
		Settings: delivery.Settings{Events: []string{"big"}}})
	f.Exec(`SELECT presstime.emit('big', to_jsonb(repeat('x', 1000000))) FROM generate_series(1, 12)`)
	if result, err := o.Pass(t.Context(), engine.Pass{}); err != nil || result.Done > 9 {
		t.Errorf("the first pass did %d: %v", result.Done, err)
	}
	f.Drain(o)
	f.Want("", sinktest.Pending)
}

package delivery_test

import (
	"context"
	"slices"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
)

func TestALateWriteIsMendedWithoutItsPoller(t *testing.T) {
	opts := delivery.Options{Feed: delivery.Copies, BatchSize: 10}
	answer := func(err error) delivery.Sink {
		return scripted{opts: opts, send: func(_ context.Context, batch delivery.Batch) []error { return batch.All(err) }}
	}
	for name, lose := range map[string]func(*sinktest.Fixture){
		"it never thaws": func(f *sinktest.Fixture) {
			f.Exec(`UPDATE presstime.delivery SET lease = 'frozen', leased_until = now()`)
		},
		"it gave up waiting": func(f *sinktest.Fixture) { f.Drain(f.Outbox("a", answer(context.DeadlineExceeded))) },
	} {
		t.Run(name, func(t *testing.T) {
			f := sinktest.Parallel(t)
			shown, writes := map[int64]bool{}, map[int64]int{}
			o := f.Outbox("a", scripted{opts: opts, send: func(_ context.Context, batch delivery.Batch) []error {
				for _, item := range batch.Items {
					shown[item.Article.ID] = item.Visible
					writes[item.Article.ID]++
				}
				return batch.All(nil)
			}})
			f.Publish(1, 2)
			lose(f)
			f.Enable(1, 0)
			f.DeliverAll(o)
			for _, age := range []string{"20 seconds", "1 day", "31 days"} {
				shown[1] = true // the lost write lands
				f.Exec(`UPDATE presstime.doubt SET since = now() - $1::interval, look_at = now()`, age)
				if f.Drain(o); shown[1] {
					t.Errorf("a write that lands after %s undoes the takedown", age)
				}
				f.Want("", sinktest.Pending)
			}
			if writes[2] != 1 {
				t.Errorf("an article that never changed was written %d times", writes[2])
			}
			f.Want("0", `SELECT count(*) FROM presstime.doubt`)
		})
	}
}

func TestALateWriteOrRemovalUndoesNoDirectChange(t *testing.T) {
	f := sinktest.Parallel(t)
	var written []int64
	o := f.Outbox("a", scripted{opts: delivery.Options{Feed: delivery.Copies, BatchSize: 10}, send: func(_ context.Context, batch delivery.Batch) []error {
		for _, item := range batch.Items {
			written = append(written, item.Article.ID)
		}
		return batch.All(nil)
	}})
	f.Publish(1, 3)
	f.Exec(`UPDATE ap_article_config SET is_delete = 1 WHERE article_id <= 2; UPDATE ap_article_config SET is_delete = 0 WHERE article_id = 2`)
	f.Drain(o)
	written = nil
	f.Exec(`INSERT INTO presstime.doubt (kind, article_id, look_at) SELECT 'deliver:a', id, now() FROM ap_article`)
	f.Drain(o)
	if slices.Sort(written); !slices.Equal(written, []int64{1, 2}) {
		t.Errorf("written again: %v", written)
	}
}

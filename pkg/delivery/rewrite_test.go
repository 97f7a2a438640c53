package delivery_test

import (
	"context"
	"slices"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
)

func TestALateWriteIsMendedWithoutItsPoller(t *testing.T) {
	traits := delivery.Traits{Feed: delivery.Copies, Batch: 10}
	answer := func(err error) delivery.Sink {
		return scripted{traits, func(_ context.Context, items []delivery.Item) []error { return delivery.All(len(items), err) }}
	}
	for name, lose := range map[string]func(*fixture){
		"it never thaws": func(f *fixture) {
			f.exec(`UPDATE presstime.delivery SET lease = 'frozen', leased_until = now()`)
		},
		"it gave up waiting": func(f *fixture) { f.drain(f.outbox("a", answer(context.DeadlineExceeded), nil)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			shown, writes := map[int64]bool{}, map[int64]int{}
			o := f.outbox("a", scripted{traits, func(_ context.Context, items []delivery.Item) []error {
				for _, item := range items {
					shown[item.Article.ID] = item.Article.Visible
					writes[item.Article.ID]++
				}
				return delivery.All(len(items), nil)
			}}, nil)
			f.publish(1, 2)
			lose(f)
			f.enable(1, 0)
			f.deliverAll(o)
			for _, age := range []string{"20 seconds", "1 day", "31 days"} {
				shown[1] = true // the lost write lands
				f.exec(`UPDATE presstime.doubt SET since = now() - $1::interval, look_at = now()`, age)
				if f.drain(o); shown[1] {
					t.Errorf("a write that lands after %s undoes the takedown", age)
				}
				f.want("", pending)
			}
			if writes[2] != 1 {
				t.Errorf("an article that never changed was written %d times", writes[2])
			}
			f.want("0", `SELECT count(*) FROM presstime.doubt`)
		})
	}
}

func TestALateWriteOrRemovalUndoesNoDirectChange(t *testing.T) {
	f := parallelFixture(t)
	var written []int64
	o := f.outbox("a", scripted{delivery.Traits{Feed: delivery.Copies, Batch: 10}, func(_ context.Context, items []delivery.Item) []error {
		for _, item := range items {
			written = append(written, item.Article.ID)
		}
		return delivery.All(len(items), nil)
	}}, nil)
	f.publish(1, 3)
	f.exec(`UPDATE ap_article_config SET is_delete = 1 WHERE article_id <= 2; UPDATE ap_article_config SET is_delete = 0 WHERE article_id = 2`)
	f.drain(o)
	written = nil
	f.exec(`INSERT INTO presstime.doubt (kind, article_id, look_at) SELECT 'deliver:a', id, now() FROM ap_article`)
	f.drain(o)
	if slices.Sort(written); !slices.Equal(written, []int64{1, 2}) {
		t.Errorf("written again: %v", written)
	}
}

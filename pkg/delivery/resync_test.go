package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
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
	if err := o.Resync(t.Context(), func(engine.Result) {}); err == nil || !strings.Contains(err.Error(), "HTTP 429") {
		t.Errorf("got %v", err)
	}
}

func wantFindings(t *testing.T, o *delivery.Outbox, want string) {
	t.Helper()
	var found []string
	must(t, o.Inspect(t.Context(), func(f delivery.Finding) { found = append(found, fmt.Sprint(f.Fault, " ", f.ArticleID)) }))
	if got := strings.Join(found, ", "); got != want {
		t.Errorf("found %q, want %q", got, want)
	}
}

func resyncContract(t *testing.T, f *fixture, d destination, o *delivery.Outbox) {
	f.publish(1, 5)
	f.deliverAll(o)
	wantFindings(t, o, "")
	f.unseen(`UPDATE ap_article SET title = 'Edited' WHERE id = 1; UPDATE ap_article SET publish_time = now() + interval '5 years' WHERE id = 2;
	          DELETE FROM ap_article WHERE id = 3; DELETE FROM presstime.copy WHERE article_id = 3;
	          INSERT INTO ap_article (id, title) VALUES (6, 'Imported'); INSERT INTO ap_article_config (article_id) VALUES (6)`)
	const state = `SELECT concat((SELECT string_agg(concat(xmin, c), '' ORDER BY c) FROM presstime.copy c), (SELECT count(*) FROM presstime.event))`
	shown, stored := d.live(), pgtest.Get[string](t, f.db, state)
	wantFindings(t, o, "stale 1, extra 2, missing 6, extra 3")
	d.want(t, shown)
	f.want(stored, state)

	must(t, o.Resync(t.Context(), func(engine.Result) {}))
	d.want(t, map[int64]string{1: "Edited", 3: "News 3", 4: "News 4", 5: "News 5", 6: "Imported"})
	var pruned []int64
	must(t, o.Prune(t.Context(), func(f delivery.Finding) { pruned = append(pruned, f.ArticleID) }, func(engine.Result) {}))
	d.want(t, map[int64]string{1: "Edited", 4: "News 4", 5: "News 5", 6: "Imported"})
	if wantFindings(t, o, ""); fmt.Sprint(pruned) != "[3]" {
		t.Errorf("pruned %v", pruned)
	}
}

func TestAPruneSparesOtherFilesAndTakesOverASecondPage(t *testing.T) {
	s := newSite(t, "")
	s.publish(1, 1)
	s.drain(s.o)
	const others = "article/2020/01/01/007.html article/2020/01/01/about.html article/9.html en/article/2020/01/01/9.html"
	s.write(append(strings.Fields(others), "article/2020/01/01/1.html", "article/2020/01/01/9.html")...)
	wantFindings(t, s.o, "stale 1, extra 9")
	must(t, s.o.Prune(t.Context(), func(delivery.Finding) {}, func(engine.Result) {}))
	wantFindings(t, s.o, "")
	s.enable(1, 0)
	s.drain(s.o)
	s.wantFiles(others)
}

package delivery_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
)

func TestResyncRebuildsOneSinkFromTheDatabase(t *testing.T) {
	f := sinktest.Parallel(t)
	f.Publish(1, 260)
	f.Exec(`INSERT INTO ap_article (id, title, created_time, publish_time) VALUES (-5, 'Gone', NULL, 'infinity'), (900, 'Imported', NULL, NULL);
	        INSERT INTO ap_article_config (article_id, is_delete) VALUES (-5, 1), (900, 0);
	        UPDATE ap_article_content SET content = repeat('x', 9000000) WHERE article_id <= 3`)
	dir := t.TempDir()
	o := f.Outbox("site", sinktest.FolderSink(t, dir))
	hook := f.Outbox("hook", answering(accept))
	f.Drain(o)

	var total engine.Result
	must(t, o.Resync(t.Context(), total.Add))
	if live := sinktest.PagesIn(t, dir); total.Done != 262 || len(live) != 261 || live[900] != "Imported" {
		t.Errorf("%d done, %d pages", total.Done, len(live))
	}
	f.Exec(`UPDATE ap_article_config SET is_delete = 1 WHERE article_id <> 7; DELETE FROM ap_article_content`)
	must(t, o.Resync(t.Context(), total.Add))
	if live := sinktest.PagesIn(t, dir); len(live) != 1 {
		t.Errorf("deleted articles have pages: %v", live)
	}
	f.Want("0", `SELECT count(*) FROM presstime.event WHERE type = 'article.resync' AND id IN (SELECT event_id FROM presstime.delivery)`)
	f.DeliverAll(hook) // the deletions
	f.Want("", sinktest.Pending)

	if err := hook.Resync(t.Context(), total.Add); err == nil {
		t.Error("a sink of events was rebuilt")
	}
	f.Exec(`SELECT presstime.pause('deliver:site')`)
	if err := o.Resync(t.Context(), total.Add); err == nil || !strings.Contains(err.Error(), "paused") {
		t.Errorf("while paused: %v", err)
	}
}

func TestAResyncThatLeavesArticlesOutSaysSo(t *testing.T) {
	f := sinktest.Parallel(t)
	f.Publish(1, 3)
	o := f.Outbox("a", inTurn(delivery.Options{Feed: delivery.Copies, BatchSize: 10}, 2, func(item delivery.Item) error {
		if item.Article.ID == 2 {
			return errors.New("HTTP 429")
		}
		return nil
	}))
	if err := o.Resync(t.Context(), func(engine.Result) {}); err == nil || !strings.Contains(err.Error(), "HTTP 429") {
		t.Errorf("got %v", err)
	}
}

package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
)

func parallelFixture(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t)
}

// answering is a sink of all events that has answer decide each.
func answering(answer func(delivery.Item) error) delivery.Sink {
	return scripted{delivery.Traits{Batch: 10, Events: []string{"*"}}, func(ctx context.Context, items []delivery.Item) []error {
		return delivery.Each(ctx, items, 2, func(_ context.Context, item delivery.Item) error { return answer(item) })
	}}
}

func accept(delivery.Item) error { return nil }

func TestStatusesThatAreOutagesParkNothing(t *testing.T) {
	f := parallelFixture(t)
	var status atomic.Int64
	ids := map[string]bool{}
	o := f.outbox("hook", hookSink(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		ids[r.Method+" "+r.URL.Path+" "+r.Header.Get("Webhook-Id")] = true
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(status.Load()))
		_, _ = io.WriteString(w, r.URL.String())
	})+"/hook?token=hush"), nil)
	f.publish(1, 1)
	for i, code := range []int{301, 307, 401, 403, 404, 408, 429, 500, 502, 503} {
		status.Store(int64(code))
		f.endBackoff()
		f.drain(o)
		f.want(fmt.Sprintf("deliver:hook retrying %d HTTP %d %s", i+1, code, http.StatusText(code)), pending)
	}
	f.exec(`UPDATE presstime.delivery SET attempts = 20000, next_attempt_at = now()`) // a day later
	f.drain(o)
	f.want("true", `SELECT next_attempt_at < now() + interval '10 seconds' FROM presstime.delivery`)
	status.Store(http.StatusNoContent)
	f.deliverAll(o)
	if len(ids) != 1 || !ids["POST /hook evt_1_"+pgtest.Get[string](t, f.db, `SELECT nonce FROM presstime.event`)] {
		t.Errorf("the requests were %v", ids)
	}
}

func TestRetryAfterHoldsTheSink(t *testing.T) {
	f := parallelFixture(t)
	o := f.outbox("hook", hookSink(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "19")
		w.WriteHeader(http.StatusTooManyRequests)
	})), nil)
	f.publish(1, 30)
	if result := f.drain(o); result.Wait < 10*time.Second || result.Wait > 19*time.Second || result.Outage == nil {
		t.Errorf("it waits %s for %v", result.Wait, result.Outage)
	}
	f.want("true", `SELECT count(*) BETWEEN 1 AND 8 FROM presstime.delivery WHERE attempts > 0`)
}

func TestAnOutageOutlastsThePollerThatMetIt(t *testing.T) {
	f := parallelFixture(t)
	refusal := errors.New("no answer")
	sink := answering(func(delivery.Item) error { return refusal })
	first := f.outbox("a", sink, nil)
	f.publish(1, 1)
	outage := f.drain(first).Outage
	f.exec(`UPDATE presstime.delivery SET next_attempt_at = now() + '1 hour'; UPDATE presstime.kind SET last_error = 'something else'`)
	next := f.outbox("a", sink, nil)
	if got := f.drain(next).Outage; got != nil {
		t.Errorf("it took over an error that is no outage: %v", got)
	}

	f.exec(`UPDATE presstime.kind SET last_error = $1`, outage.Error())
	time.Sleep(2100 * time.Millisecond) // it stands by for two polls, and then leads again
	if got := f.drain(next).Outage; got == nil || got.Error() != outage.Error() {
		t.Errorf("the next poller reports %v, want %v", got, outage)
	}
	refusal = nil
	f.endBackoff()
	if result := f.drain(next); result.Done != 1 || result.Outage != nil {
		t.Errorf("once it is over: %+v", result)
	}
}

func TestARefusedItemIsParkedAndReportedOnce(t *testing.T) {
	f := parallelFixture(t)
	refusing := true
	o := f.outbox("a", answering(func(item delivery.Item) error {
		if refusing && (item.EventID == 2 || item.Type == "job.failed") {
			return delivery.Refuse(errors.New("no\x00\xff"))
		}
		return nil
	}), nil)
	f.publish(1, 3)
	f.enable(2, 0)
	if result := f.drain(o); result.Done != 3 || result.Failed != 2 || result.Outage != nil {
		t.Errorf("got %+v", result)
	}
	f.want("deliver:a failed 1 no��; deliver:a failed 1 no��", pending)
	f.want(`{"key": "2", "kind": "deliver:a", "error": "no��", "attempts": 1, "articleId": "2"}`,
		`SELECT string_agg(data::text, ' ') FROM presstime.event WHERE type = 'job.failed'`)
	f.want("article.published failed, article.down done",
		`SELECT string_agg(event_type || ' ' || state, ', ' ORDER BY event_id) FROM presstime.deliveries WHERE article_id = 2`)

	refusing = false
	f.want("2", `SELECT presstime.retry('deliver:a')`)
	f.drain(o)
	f.want("", pending)
}

func TestABatchInFlightHoldsItsArticlesAndNoLock(t *testing.T) {
	f := parallelFixture(t)
	o := f.outbox("a", answering(accept), nil)
	f.publish(1, 1)
	thaw := f.freeze("a", answering(accept))
	f.exec(`SELECT FROM presstime.delivery, ap_article, wm_news FOR UPDATE NOWAIT`)
	f.want("true", `SELECT leased_until < now() + interval '3 seconds' FROM presstime.delivery`)
	f.enable(1, 0)
	f.publish(2, 2)
	if done := f.drain(o).Done; done != 1 {
		t.Errorf("%d were delivered, want only the other article's", done)
	}
	f.endLeases()
	f.drain(o)
	thaw()
	f.want("1 2 3", `SELECT string_agg(key, ' ' ORDER BY key) FROM presstime.history WHERE kind = 'deliver:a'`)
}

func TestAStoppingPollerHandsItsBatchBack(t *testing.T) {
	f := parallelFixture(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	o := f.outbox("a", answering(func(delivery.Item) error { stop(); return ctx.Err() }), nil)
	f.publish(1, 5)
	_, err := o.Pass(ctx, engine.Pass{})
	must(t, err)
	f.want("5", `SELECT count(*) FROM presstime.delivery WHERE lease IS NULL AND attempts = 0`)
}

func TestFiltersPauseAndForget(t *testing.T) {
	f := parallelFixture(t)
	url := serve(t, func(http.ResponseWriter, *http.Request) {})
	o := f.outbox("rules", hookSink(t, url, "deadline.a_b", "schedule.*"), nil)
	f.outbox("gone", hookSink(t, url), nil)
	f.exec(`INSERT INTO presstime.event (type, data) SELECT unnest('{deadline.a_b, deadline.axb, schedule.daily, job.failed}'::text[]), '{}'`)
	const backlogs = `SELECT string_agg(kind || ' ' || due, ', ' ORDER BY kind) FROM presstime.dashboard WHERE kind LIKE 'deliver:%'`

	f.exec(`SELECT presstime.pause('deliver:rules')`)
	f.drain(o)
	f.want("deliver:gone 4, deliver:rules 2", backlogs)
	f.exec(`SELECT presstime.resume('deliver:rules')`)
	f.drain(o)
	f.want("deliver:gone 4, deliver:rules 0", backlogs)

	f.want("4", `SELECT presstime.forget('deliver:gone')`)
	f.publish(1, 1)
	f.want("", pending)
	for _, kind := range []string{"publish", "takedown", "deliver:gone"} {
		if _, err := f.db.Exec(`SELECT presstime.forget($1)`, kind); err == nil {
			t.Errorf("%s was forgotten", kind)
		}
	}
}

func TestStaticURLNamesThePageWhileItExists(t *testing.T) {
	f := parallelFixture(t)
	var err error
	f.db.Zone, err = time.LoadLocation("Asia/Shanghai")
	must(t, err)
	dir := t.TempDir()
	o := f.outbox("site", folderSink(t, dir), new("https://news.example.com/"))
	const urls = `SELECT string_agg(coalesce(replace(static_url, 'https://news.example.com/article/', ''), '-'), ' ' ORDER BY id) FROM ap_article`
	f.exec(`ALTER TABLE ap_article ADD CHECK (id <> 3 OR static_url IS NULL)`)
	f.publish(1, 3)
	f.want("- - -", urls)

	reader := f.db.MustBeginTx(t.Context(), nil)
	reader.MustExec(`UPDATE ap_article SET views = views + 1 WHERE id = 2`)
	f.drain(o)
	f.want("2024/03/10/1.html - -", urls)
	f.want("retrying 0, failed 1", `SELECT string_agg(state || ' ' || attempts, ', ' ORDER BY key) FROM presstime.jobs`)
	must(t, reader.Commit())

	f.exec(`UPDATE ap_article SET static_url = replace(static_url, 'news.', 'former.') WHERE id = 1`)
	f.enable(1, 0)
	f.exec(`UPDATE wm_news SET status = 4, publish_time = now() WHERE id = 2`)
	f.publishApproved()
	f.endBackoff()
	f.drain(o)
	f.want("- 2024/03/10/2.html -", urls)
	_, err = os.Stat(filepath.Join(dir, "article/2024/03/10/2.html"))
	must(t, err)
}

func TestResyncRebuildsOneSinkFromTheDatabase(t *testing.T) {
	f := parallelFixture(t)
	f.publish(1, 260)
	f.exec(`INSERT INTO ap_article (id, title, created_time, publish_time) VALUES (-5, 'Gone', NULL, 'infinity'), (900, 'Imported', NULL, NULL);
	        INSERT INTO ap_article_config (article_id, is_delete) VALUES (-5, 1), (900, 0);
	        UPDATE ap_article_content SET content = repeat('x', 9000000) WHERE article_id <= 3`)
	dir := t.TempDir()
	o := f.outbox("site", folderSink(t, dir), nil)
	hook := f.outbox("hook", answering(accept), nil)
	f.drain(o)

	var total engine.Result
	must(t, o.Resync(t.Context(), total.Add))
	if live := pagesIn(t, dir); total.Done != 262 || len(live) != 261 || live[900] != "Imported" {
		t.Errorf("%d done, %d pages", total.Done, len(live))
	}
	f.exec(`UPDATE ap_article_config SET is_delete = 1 WHERE article_id <> 7; DELETE FROM ap_article_content`)
	must(t, o.Resync(t.Context(), total.Add))
	if live := pagesIn(t, dir); len(live) != 1 {
		t.Errorf("deleted articles have pages: %v", live)
	}
	f.want("0", `SELECT count(*) FROM presstime.event WHERE type = 'article.resync' AND id IN (SELECT event_id FROM presstime.delivery)`)
	f.deliverAll(hook) // the deletions
	f.want("", pending)

	if err := hook.Resync(t.Context(), total.Add); err == nil {
		t.Error("a sink of events was rebuilt")
	}
	f.exec(`SELECT presstime.pause('deliver:site')`)
	if err := o.Resync(t.Context(), total.Add); err == nil || !strings.Contains(err.Error(), "paused") {
		t.Errorf("while paused: %v", err)
	}
}

func TestAConsumersStaleWriteDoesNotTurnTheState(t *testing.T) {
	f := parallelFixture(t)
	var got []string
	o := f.outbox("a", scripted{delivery.Traits{Feed: delivery.States, Batch: 10}, func(_ context.Context, items []delivery.Item) []error {
		for _, item := range items {
			got = append(got, fmt.Sprint(item.Article.Up))
		}
		return delivery.All(len(items), nil)
	}}, nil)
	f.publish(1, 1)
	f.drain(o)
	for _, enable := range []int{0, 1} {
		f.enable(1, enable)
		f.exec(`UPDATE ap_article_config SET is_down = 1 - is_down`)
		f.drain(o)
	}
	if strings.Join(got, " ") != "true false true" {
		t.Errorf("up was %v", got)
	}
}

func TestAnOutageKeepsAnArticlesEventsInOrder(t *testing.T) {
	f := parallelFixture(t)
	outage := errors.New("out")
	var heard []string
	o := f.outbox("a", answering(func(item delivery.Item) error {
		if outage == nil {
			heard = append(heard, item.Type)
		}
		return outage
	}), nil)
	f.publish(1, 1)
	f.drain(o)
	f.exec(`UPDATE presstime.delivery SET next_attempt_at = now() + interval '1 hour'`)
	outage = nil
	f.enable(1, 0)
	f.drain(o)
	if strings.Join(heard, " ") != "article.published article.down" {
		t.Errorf("heard %v", heard)
	}
}

func TestNewEventsGoBeforeThoseThatKeepFailing(t *testing.T) {
	f := parallelFixture(t)
	o := f.outbox("a", answering(accept), nil)
	f.publish(1, 31)
	f.exec(`UPDATE presstime.delivery SET attempts = 5, last_error = 'unroutable' WHERE event_id <= 30`)
	_, err := o.Pass(t.Context(), engine.Pass{})
	must(t, err)
	f.want("0 21", `SELECT due || ' ' || retrying FROM presstime.dashboard WHERE kind = 'deliver:a'`)
}

func TestAnEventsIDIsItsOwnAndStaysTheSame(t *testing.T) {
	t.Parallel()
	ids := func(prepare string) (ids []string) {
		f := newFixture(t)
		o := f.outbox("a", answering(func(item delivery.Item) error {
			if ids = append(ids, item.ID()); len(ids) == 1 {
				return errors.New("out")
			}
			return nil
		}), nil)
		f.publish(1, 1)
		f.exec(prepare)
		f.deliverAll(o)
		return slices.Compact(ids)
	}
	if here, there := ids(`SELECT`), ids(`SELECT`); len(here) != 1 || here[0] == there[0] || !strings.HasPrefix(here[0], "evt_1_") {
		t.Errorf("two installations sent %v and %v", here, there)
	}
	for what, prepare := range map[string]string{
		"stored by an older release": `UPDATE presstime.event SET nonce = NULL`,
		"first sent without a nonce": `UPDATE presstime.delivery SET without_nonce = true`,
	} {
		if got := ids(prepare); !slices.Equal(got, []string{"evt_1"}) {
			t.Errorf("an event that was %s went as %v", what, got)
		}
	}
}

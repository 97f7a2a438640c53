package delivery_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

func (f *fixture) webhook(name string, cfg webhook.Config) *delivery.Outbox {
	f.t.Helper()
	sink, err := webhook.New(cfg)
	must(f.t, err)
	return f.outbox(name, sink, nil)
}

// heard is the requests to a receiver, each as its method, target and body.
type heard chan string

func listen(t *testing.T) (heard, string) {
	requests := make(heard, 1000)
	return requests, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- strings.TrimSpace(r.Method + " " + r.RequestURI + " " + string(body))
	})
}

func (h heard) want(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for range len(h) {
		got = append(got, <-h)
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("the receiver got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// inBackground makes passes until the test ends, or stop is called.
func (f *fixture) inBackground(o *delivery.Outbox) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for ctx.Err() == nil {
			if _, err := o.Pass(ctx, engine.Pass{}); err != nil && ctx.Err() == nil {
				f.t.Error(err)
			}
		}
	}()
	stop = func() { cancel(); <-ended }
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) await(want, sql string) {
	f.t.Helper()
	pgtest.Eventually(f.t, want+" from "+sql, func() bool { return pgtest.Get[string](f.t, f.db, sql) == want })
}

func TestATemplatedWebhookKeepsTheContract(t *testing.T) {
	t.Parallel()
	contract(t, func(t *testing.T) destination {
		receiver := newConsumer()
		var stopped atomic.Bool
		url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if stopped.Load() {
				panic(http.ErrAbortHandler)
			}
			body, _ := io.ReadAll(r.Body)
			if got := r.Method + " " + r.Header.Get("Authorization") + " " + r.URL.Path; got != "PUT Bearer x /"+receiver.hear(t, body) {
				t.Error(got)
			}
		})
		return destination{
			sink: func() delivery.Sink {
				sink, err := webhook.New(webhook.Config{
					URL: url + "/{{.type}}", Method: "put", Headers: map[string]string{"authorization": "Bearer x\n"},
					Body: `{"type": "{{.type}}", "timestamp": {{.timestamp}}, "data": {{.data}}}`, Settings: delivery.Settings{Concurrency: "64"},
				})
				must(t, err)
				return sink
			},
			live: receiver.live, stop: func() { stopped.Store(true) }, restart: func() { stopped.Store(false) },
		}
	})
}

func TestEveryKeySigns(t *testing.T) {
	f := parallelFixture(t)
	for name, keys := range map[string][]string{"none": nil, "two": {hookSecret, "whsec_YW5vdGhlcg=="}} {
		o := f.webhook(name, webhook.Config{Secret: keys, URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if len(strings.Fields(r.Header.Get("Webhook-Signature"))) != len(keys) || r.Header.Get("Webhook-Id") == "" {
				t.Errorf("%s: %v", name, r.Header)
			}
			for _, key := range keys {
				if verifier, _ := standard.NewWebhook(key); verifier.Verify(body, r.Header) != nil {
					t.Errorf("%s does not verify", key)
				}
			}
		})})
		f.exec(`INSERT INTO presstime.event (type, data) VALUES ('schedule.a', '{}')`)
		f.deliverAll(o)
	}
}

func TestASlowRequestHoldsUpOnlyItsOwnArticle(t *testing.T) {
	f := parallelFixture(t)
	release := make(chan struct{})
	var slow, underWay, most atomic.Int64
	o := f.webhook("a", webhook.Config{Settings: delivery.Settings{Timeout: "10m", Concurrency: "3"}, URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		defer underWay.Add(-1)
		if n := underWay.Add(1); n > 3 {
			most.Store(n)
		}
		if r.URL.Path == "/1" {
			slow.Add(1)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
	}) + "/{{.data.articleId}}"})
	f.publish(1, 250)
	stop := f.inBackground(o)
	f.await("1", undelivered)
	f.enable(1, 0)
	f.enable(2, 0) // its publish was in the batch of the slow one
	f.await("1 251", undelivered)
	if slow.Load() != 1 || most.Load() != 0 {
		t.Errorf("%d requests for the slow article; %d at once", slow.Load(), most.Load())
	}

	stop()
	must(t, o.Close())
	f.want("2", `SELECT count(*) FROM presstime.delivery WHERE lease IS NULL AND attempts = 0`)
	close(release)
	f.deliverAll(o)
}

func TestASlowRetryHoldsUpNoOtherRetry(t *testing.T) {
	f := parallelFixture(t)
	var attempts [3]atomic.Int64
	o := f.webhook("a", webhook.Config{Method: "GET", Settings: delivery.Settings{Timeout: "10m"}, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		id := r.URL.Path[1] - '0'
		if attempts[id].Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if id == 1 {
			<-t.Context().Done()
		}
	}) + "/{{.data.articleId}}"})
	f.publish(1, 1)
	f.inBackground(o)
	pgtest.Eventually(t, "the slow retry", func() bool { return attempts[1].Load() == 2 })
	f.publish(2, 2)
	f.await("1", undelivered)
}

func TestADrainGoesOnAfterOneEventHasTimedOut(t *testing.T) {
	f := parallelFixture(t)
	o := f.webhook("a", webhook.Config{Method: "GET", Settings: delivery.Settings{Timeout: "6s", Concurrency: "1", MaxAttempts: "1", Events: []string{"article.*"}},
		URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/1" {
				<-r.Context().Done()
			}
		}) + "/{{.data.articleId}}"})
	f.publish(1, 5)
	f.drain(o)
	f.want("1", undelivered)
}

func TestAStopLetsARequestFinish(t *testing.T) {
	f := parallelFixture(t)
	arrived, stopped := make(chan struct{}), make(chan struct{})
	o := f.webhook("a", webhook.Config{URL: serve(t, func(http.ResponseWriter, *http.Request) { close(arrived); <-stopped })})
	f.publish(1, 1)
	stop := f.inBackground(o)
	<-arrived
	stop()
	close(stopped)
	must(t, o.Close())
	f.want("", pending)
}

func TestALockedTableHoldsUpOnlyTheEventsOfArticles(t *testing.T) {
	f := parallelFixture(t)
	requests, url := listen(t)
	o := f.webhook("a", webhook.Config{URL: url, Body: "{{.type}}"})
	f.publish(1, 1)
	f.exec(`INSERT INTO presstime.event (type, data) VALUES ('schedule.a', '{}')`)
	lock := f.db.MustBeginTx(t.Context(), nil)
	lock.MustExec(`LOCK wm_news`)
	f.drain(o)
	requests.want(t, `POST / "schedule.a"`)
	must(t, lock.Rollback())
	f.deliverAll(o)
	requests.want(t, `POST / "article.published"`)
}

func TestARequestThatTimesOutIsMadeAtMostMaxAttemptsTimes(t *testing.T) {
	f := parallelFixture(t)
	requests := make(heard, 100)
	o := f.webhook("a", webhook.Config{Method: "GET", Settings: delivery.Settings{Timeout: "1s", MaxAttempts: "2", Events: []string{"article.*"}},
		URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if requests <- r.URL.Path; r.URL.Path == "/article.published" {
				<-r.Context().Done()
			}
			w.WriteHeader(http.StatusBadGateway)
		}) + "/{{.type}}"})
	f.webhook("alerts", webhook.Config{URL: "http://127.0.0.1:1", Settings: delivery.Settings{Events: []string{"job.failed"}}})
	f.publish(1, 1)
	f.enable(1, 0)
	for range 6 {
		f.endBackoff()
		f.drain(o)
	}
	requests.want(t, "/article.published", "/article.published", "/article.down", "/article.down")
	f.want("failed 2, failed 2", `SELECT string_agg(state || ' ' || attempts, ', ') FROM presstime.jobs WHERE kind = 'deliver:a'`)
	f.want("2", `SELECT due FROM presstime.dashboard WHERE kind = 'deliver:alerts'`)
}

func TestAnExpiredEventIsSkipped(t *testing.T) {
	f := parallelFixture(t)
	requests, url := listen(t)
	o := f.webhook("a", webhook.Config{URL: url, Body: `{{.data}}`, Settings: delivery.Settings{ExpireAfter: "1h"}})
	f.exec(`INSERT INTO presstime.event (type, at, data) SELECT 'schedule.tick', now() - i * interval '40 minutes', to_jsonb(i) FROM generate_series(1, 301) i`)
	if result := f.drain(o); result.Done != 1 || result.Expired != 300 || result.Outage != nil {
		t.Errorf("got %+v", result)
	}
	requests.want(t, "POST / 1")
	f.want("300 0", `SELECT count(*) || ' ' || sum(attempts) FROM presstime.history WHERE outcome = 'skipped'`)
	f.want("300", `SELECT count(*) FROM presstime.deliveries WHERE state = 'skipped'`)
	f.want("1", `SELECT done_last_hour FROM presstime.dashboard WHERE kind = 'deliver:a'`)
}

func TestGonePausesTheSinkWithItsBacklog(t *testing.T) {
	f := parallelFixture(t)
	var requests atomic.Int64
	o := f.webhook("a", webhook.Config{Settings: delivery.Settings{MaxAttempts: "1", Concurrency: "1"}, URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusGone)
		}
	})})
	f.publish(1, 150)
	for range 3 {
		f.endBackoff()
		f.drain(o)
	}
	f.want("t 149 1 0 HTTP 410 Gone: the destination wants no more, so the sink is paused with its backlog until `poller resume deliver:a`",
		`SELECT concat_ws(' ', paused, due, retrying, failed, last_error) FROM presstime.dashboard_rows() WHERE kind = 'deliver:a'`)
	f.exec(`SELECT presstime.resume('deliver:a')`)
	if f.deliverAll(o); requests.Load() != 151 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestAPartnerHearsNoTitleThatReadersCannotSee(t *testing.T) {
	f := parallelFixture(t)
	requests, url := listen(t)
	o := f.webhook("a", webhook.Config{URL: url, Body: `{{.data}}`, Settings: delivery.Settings{Concurrency: "1"}})
	f.publish(1, 2)
	f.exec(`UPDATE wm_news SET title = 'Not approved', status = 1 WHERE id = 1; UPDATE ap_article SET static_url = 'https://old/' || id`)
	f.enable(2, 0)
	f.exec(`UPDATE ap_article SET static_url = NULL WHERE id = 2;
		CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''cannot take %'', upper(NEW.title); END';
		CREATE TRIGGER veto BEFORE INSERT ON ap_article FOR EACH ROW EXECUTE FUNCTION veto()`)
	f.publish(3, 3)
	f.deliverAll(o)
	requests.want(t,
		`POST / {"articleId":"2","newsId":"2","title":null,"url":"https://old/2","version":1}`,
		`POST / {"articleId":"2","newsId":"2","url":"https://old/2","version":2}`,
		`POST / {"articleId":"1","newsId":"1","title":"News 1","url":"https://old/1","version":1}`,
		`POST / {"attempts":1,"error":"an error that quotes the article, for which see presstime.jobs (SQLSTATE P0001)","key":"3","kind":"publish"}`)
}

func TestAPurgeWaitsForThePage(t *testing.T) {
	f := parallelFixture(t)
	requests, url := listen(t)
	sink, err := webhook.New(webhook.Config{URL: url + "/{{path .data.url}}", Method: "PURGE"})
	must(t, err)
	purge := delivery.New(f.db, sink, delivery.Config{Definition: named("purge"), Site: &delivery.Site{Kind: "deliver:site", Base: "https://h/news"}})
	pgtest.Register(t, f.db, purge)
	site := f.outbox("site", folderSink(t, t.TempDir()), new("https://h/news"))
	f.publish(1, 1)
	for range 2 {
		f.drain(purge)
		requests.want(t)
		f.drain(site)
		f.drain(purge)
		requests.want(t, "PURGE /news/article/2024/03/09/1.html")
		f.enable(1, 0)
	}
}

func TestLargeEventsGoInSmallerBatches(t *testing.T) {
	f := parallelFixture(t)
	o := f.webhook("a", webhook.Config{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }),
		Settings: delivery.Settings{Events: []string{"big"}}})
	f.exec(`SELECT presstime.emit('big', to_jsonb(repeat('x', 1000000))) FROM generate_series(1, 12)`)
	if result, err := o.Pass(t.Context(), engine.Pass{}); err != nil || result.Done > 9 {
		t.Errorf("the first pass did %d: %v", result.Done, err)
	}
	f.drain(o)
	f.want("", pending)
}

func TestEmit(t *testing.T) {
	f := parallelFixture(t)
	requests, url := listen(t)
	for name, events := range map[string][]string{"default": nil, "star": {"*"}, "stars": {"**", "job.failed"}, "other": {"reportXweekly"}} {
		f.webhook(name, webhook.Config{URL: url, Settings: delivery.Settings{Events: events}})
	}
	f.want("true", `SELECT presstime.emit('report.weekly', '{}') IS NULL`)
	o := f.webhook("a", webhook.Config{URL: url, Body: "[{{.type}}, {{.data}}]", Settings: delivery.Settings{Events: []string{"*", "report.*"}, Concurrency: "1"}})
	f.exec(`BEGIN; SELECT presstime.emit('report.undone', '{}'); ROLLBACK`)
	f.exec(`SELECT presstime.emit('report.weekly', '{"articleId": "x", "kind": "publish", "n": 12345678901234567890.10}'), presstime.emit('report.a', NULL)`)
	f.want("deliver:a due 0; deliver:a due 0", pending)
	f.deliverAll(o)
	requests.want(t, `POST / ["report.weekly", {"articleId":"x","kind":"publish","n":12345678901234567890.10}]`, `POST / ["report.a", null]`)

	for arguments, want := range map[string]string{
		`'article.published'`: "own", `'Job.x'`: "own", `'deadline'`: "own", `'schedule.a'`: "own", `'presstime.test'`: "own",
		`NULL`: "no type", `''`: "no type", `'a b'`: "no type", `'a.'`: "no type", `'a.*'`: "no type", `E'a\n'`: "no type", `repeat('a', 201)`: "no type",
		`'a', to_jsonb(repeat('x', 1048576))`: "1 MiB",
	} {
		if _, err := f.db.Exec(`SELECT presstime.emit(` + arguments + `)`); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}

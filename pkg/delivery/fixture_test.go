package delivery_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/publish"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a database in which the news with id N becomes the article with id N.
type fixture struct {
	t  *testing.T
	db *pg.DB

	repeats int // batches that a frozen poller has sent late
}

func newFixture(t *testing.T) *fixture {
	db, _ := pgtest.New(t)
	f := &fixture{t: t, db: db}
	f.exec(`INSERT INTO ap_author (id, name, wm_user_id) VALUES (20, 'City desk', 7); INSERT INTO ap_channel (id, name) VALUES (3, '城市');
	        ALTER TABLE ap_article ALTER id RESTART WITH 1`)
	return f
}

func (f *fixture) exec(sql string, args ...any) {
	f.t.Helper()
	pgtest.Exec(f.t, f.db, sql, args...)
}

func (f *fixture) want(want, sql string) {
	f.t.Helper()
	pgtest.Want(f.t, f.db, want, sql)
}

func named(name string) engine.Definition { return engine.Definition{Kind: engine.Deliver.Kind(name)} }

// outbox registers a sink under the name.
func (f *fixture) outbox(name string, sink delivery.Sink, staticBase *string) *delivery.Outbox {
	f.t.Helper()
	o := delivery.New(f.db, sink, delivery.Config{Definition: named(name), Poller: "test", StaticBase: staticBase})
	pgtest.Register(f.t, f.db, o)
	f.t.Cleanup(func() { must(f.t, o.Close()) })
	return o
}

// publish publishes the news first to last, which must follow those before them.
func (f *fixture) publish(first, last int) {
	f.t.Helper()
	f.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, content, type, images, status, publish_time)
	        SELECT i, 7, 3, 'News ' || i, '[{"type": "text", "value": "地铁新线今天开通"}]', 1, 'a.jpg', 4, '2024-03-09 23:30Z'
	        FROM generate_series($1::int, $2::int) i`, first, last)
	f.publishApproved()
}

func (f *fixture) publishApproved() {
	f.t.Helper()
	f.drain(publish.New(f.db, publish.Config{PollInterval: time.Hour, BatchSize: 1000, Workers: 1, Retry: engine.RetryPolicy{MaxAttempts: 1}}).Sweep())
}

func (f *fixture) enable(id, enable int) {
	f.t.Helper()
	f.exec(`UPDATE wm_news SET enable = $2 WHERE id = $1`, id, enable)
}

// drain makes passes until the task wants to wait, and returns their sum with the last one's wait and outage.
func (f *fixture) drain(task engine.Task) engine.Result {
	f.t.Helper()
	var total engine.Result
	for range 100 {
		result, err := task.Pass(f.t.Context(), engine.Pass{})
		must(f.t, err)
		if total.Add(result); result.Wait > 0 {
			total.Wait, total.Outage = result.Wait, result.Outage
			return total
		}
	}
	f.t.Fatal("the task never comes to rest")
	return total
}

// deliverAll drains until nothing is pending, with no back-off.
func (f *fixture) deliverAll(o *delivery.Outbox) {
	f.t.Helper()
	pgtest.Eventually(f.t, "an empty outbox", func() bool {
		f.endBackoff()
		if outage := f.drain(o).Outage; outage != nil {
			f.t.Log(outage)
		}
		return pgtest.Get[int](f.t, f.db, `SELECT count(*) FROM presstime.delivery WHERE kind = $1`, o.Info().Kind) == 0
	})
}

func (f *fixture) endBackoff() {
	f.exec(`UPDATE presstime.delivery SET next_attempt_at = due_at WHERE next_attempt_at IS NOT NULL`)
}

// endLeases also keeps their holders from renewing them.
func (f *fixture) endLeases() {
	f.exec(`UPDATE presstime.delivery SET lease = 'ended', leased_until = now() WHERE lease IS NOT NULL`)
}

// freeze starts a pass that stands still between reading its batch and sending it. thaw lets it go on to its end.
func (f *fixture) freeze(name string, sink delivery.Sink) (thaw func()) {
	reached, release, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	reach := sync.OnceFunc(func() { close(reached) })
	o := f.outbox(name, scripted{sink.Traits(), func(ctx context.Context, items []delivery.Item) []error {
		reach()
		<-release
		return sink.Send(delivery.WithLease(ctx, delivery.Lease{Held: func() bool { return true }}), items) // as if it had just looked
	}}, nil)
	go func() {
		_, err := o.Pass(f.t.Context(), engine.Pass{})
		ended <- err
	}()
	select {
	case <-reached:
	case err := <-ended:
		f.t.Fatal("the pass sent nothing:", err)
	}
	return func() {
		f.repeats++
		close(release)
		must(f.t, <-ended)
	}
}

// scripted is a sink that does what a test says.
type scripted struct {
	traits delivery.Traits
	send   func(context.Context, []delivery.Item) []error
}

func (s scripted) Traits() delivery.Traits { return s.traits }

func (s scripted) Send(ctx context.Context, items []delivery.Item) []error { return s.send(ctx, items) }

func (scripted) Check(context.Context) ([]string, error) { return nil, errors.ErrUnsupported }

const pending = `SELECT coalesce(string_agg(concat_ws(' ', kind, state, attempts, last_error), '; ' ORDER BY kind, key), '')
                 FROM presstime.jobs WHERE kind LIKE 'deliver:%'`

const stillPublic = `SELECT coalesce(string_agg(concat_ws(' ', article_id, sink, state), ', ' ORDER BY article_id, sink), '') FROM presstime.still_public`

// unseen runs SQL with every trigger off.
func (f *fixture) unseen(sql string) {
	f.t.Helper()
	f.exec(`SET LOCAL session_replication_role = replica;` + sql)
}

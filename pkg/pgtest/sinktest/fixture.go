// Package sinktest is for the tests of the outbox and of the sinks: a database with articles, and the contract that every sink keeps.
package sinktest

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/publish"
)

// Must ends the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fixture is a database in which the news with id N becomes the article with id N.
type Fixture struct {
	T     *testing.T
	DB    *pg.DB
	Hints engine.Signal // for the pass that Freeze starts

	repeats int // batches that a frozen poller has sent late
}

// New returns a fixture with one author and one channel.
func New(t *testing.T) *Fixture {
	db, _ := pgtest.New(t)
	f := &Fixture{T: t, DB: db, Hints: engine.NewSignal()}
	f.Exec(`INSERT INTO ap_author (id, name, wm_user_id) VALUES (20, 'City desk', 7); INSERT INTO ap_channel (id, name) VALUES (3, '城市');
	        ALTER TABLE ap_article ALTER id RESTART WITH 1`)
	return f
}

// Parallel is New for a test that runs beside others.
func Parallel(t *testing.T) *Fixture {
	t.Parallel()
	return New(t)
}

// Exec runs SQL that must succeed.
func (f *Fixture) Exec(sql string, args ...any) {
	f.T.Helper()
	pgtest.Exec(f.T, f.DB, sql, args...)
}

// Await waits until a query returns want.
func (f *Fixture) Await(want, sql string) {
	f.T.Helper()
	pgtest.Eventually(f.T, want+" from "+sql, func() bool { return pgtest.Get[string](f.T, f.DB, sql) == want })
}

// Want fails the test unless a query returns want.
func (f *Fixture) Want(want, sql string) {
	f.T.Helper()
	pgtest.Want(f.T, f.DB, want, sql)
}

// Named is the definition of a sink.
func Named(name string) engine.Definition { return engine.Definition{Kind: engine.Deliver.Kind(name)} }

// Outbox registers a sink under a name.
func (f *Fixture) Outbox(name string, sink delivery.Sink) *delivery.Outbox {
	f.T.Helper()
	return f.Register(sink, delivery.Config{Definition: Named(name)})
}

// SiteOutbox is Outbox for the sink that sets static_url.
func (f *Fixture) SiteOutbox(name string, sink delivery.Sink, base string, otherBases ...string) *delivery.Outbox {
	f.T.Helper()
	return f.Register(sink, delivery.Config{Definition: Named(name), Site: &delivery.Site{Kind: Named(name).Kind, Base: base, OtherBases: otherBases}})
}

// Register returns an outbox that is closed when the test ends.
func (f *Fixture) Register(sink delivery.Sink, cfg delivery.Config) *delivery.Outbox {
	f.T.Helper()
	cfg.Poller = "test"
	o := delivery.New(f.DB, sink, cfg)
	pgtest.Register(f.T, f.DB, o)
	f.T.Cleanup(func() { Must(f.T, o.Close()) })
	return o
}

// Publish publishes the news first to last, which must follow those before them.
func (f *Fixture) Publish(first, last int) {
	f.T.Helper()
	f.Exec(`INSERT INTO wm_news (id, user_id, channel_id, title, content, type, images, status, publish_time)
	        SELECT i, 7, 3, 'News ' || i, '[{"type": "text", "value": "地铁新线今天开通"}]', 1, 'a.jpg', 4, '2024-03-09 23:30Z'
	        FROM generate_series($1::int, $2::int) i`, first, last)
	f.PublishApproved()
}

// PublishApproved publishes all that is due.
func (f *Fixture) PublishApproved() {
	f.T.Helper()
	f.Drain(publish.New(f.DB, publish.Config{PollInterval: time.Hour, BatchSize: 1000, Workers: 1, Retry: engine.RetryPolicy{MaxAttempts: 1}}).Sweep())
}

// Enable takes a news down with 0, and puts it up with 1.
func (f *Fixture) Enable(id, enable int) {
	f.T.Helper()
	f.Exec(`UPDATE wm_news SET enable = $2 WHERE id = $1`, id, enable)
}

// Drain makes passes until the task wants to wait, and returns their sum with the last one's wait and outage.
func (f *Fixture) Drain(task engine.Task) engine.Result {
	f.T.Helper()
	var total engine.Result
	for range 100 {
		result, err := task.Pass(f.T.Context(), engine.Pass{})
		Must(f.T, err)
		if total.Add(result); result.Wait > 0 {
			total.Wait, total.Outage = result.Wait, result.Outage
			return total
		}
	}
	f.T.Fatal("the task never comes to rest")
	return total
}

// DeliverAll drains until nothing is pending, with no back-off.
func (f *Fixture) DeliverAll(o *delivery.Outbox) {
	f.T.Helper()
	pgtest.Eventually(f.T, "an empty outbox", func() bool {
		f.EndBackoff()
		if outage := f.Drain(o).Outage; outage != nil {
			f.T.Log(outage)
		}
		return pgtest.Get[int](f.T, f.DB, `SELECT count(*) FROM presstime.delivery WHERE kind = $1`, o.Info().Kind) == 0
	})
}

// EndBackoff makes every retry due.
func (f *Fixture) EndBackoff() {
	f.Exec(`UPDATE presstime.delivery SET next_attempt_at = due_at WHERE next_attempt_at IS NOT NULL`)
}

// EndLeases has every lease run out, and keeps its holder from renewing it.
func (f *Fixture) EndLeases() {
	f.Exec(`UPDATE presstime.delivery SET lease = 'ended', leased_until = now() WHERE lease IS NOT NULL`)
}

// Pending is a query for the deliveries that are not done.
const Pending = `SELECT coalesce(string_agg(concat_ws(' ', kind, state, attempts, last_error), '; ' ORDER BY kind, key), '')
                 FROM presstime.jobs WHERE kind LIKE 'deliver:%'`

// StillPublic is a query for the rows of that view.
const StillPublic = `SELECT coalesce(string_agg(concat_ws(' ', article_id, sink, state), ', ' ORDER BY article_id, sink), '') FROM presstime.still_public`

// Unseen runs SQL with every trigger off.
func (f *Fixture) Unseen(sql string) {
	f.T.Helper()
	f.Exec(`SET LOCAL session_replication_role = replica;` + sql)
}

// Freeze starts a pass that stands still between reading its batch and sending it. thaw lets it go on to its end.
func (f *Fixture) Freeze(name string, sink delivery.Sink) (thaw func()) {
	late := &frozen{Sink: sink, release: make(chan struct{})}
	o, ended := f.Outbox(name, late), make(chan error, 1)
	go func() {
		_, err := o.Pass(f.T.Context(), engine.Pass{Hints: f.Hints})
		ended <- err
	}()
	pgtest.Eventually(f.T, "a batch to be sent", late.reached.Load)
	return func() {
		f.repeats++
		close(late.release)
		Must(f.T, <-ended)
		Must(f.T, o.Close())
	}
}

// frozen is a sink whose first Send waits.
type frozen struct {
	delivery.Sink

	reached atomic.Bool
	release chan struct{}
}

func (s *frozen) Send(ctx context.Context, batch delivery.Batch) []error {
	if !s.reached.Swap(true) {
		<-s.release
		batch.Lease = delivery.Lease{} // as if it had just looked
	}
	return s.Sink.Send(ctx, batch)
}

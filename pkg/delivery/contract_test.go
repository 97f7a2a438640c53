package delivery_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
)

// destination is a sink with the means to look at, and break, what is behind it.
type destination struct {
	sink func() delivery.Sink // each poller has its own

	// live returns the articles that a reader or consumer would now show, with their titles if it is told them.
	live func() map[int64]string

	// told is in place of live for a chat, which sums events up. It returns how many its messages have told of.
	told func() int

	stop, restart func()
}

// follows is want, or for a chat, that it was told of each event that is recorded as done.
func (d destination) follows(f *fixture, want map[int64]string) {
	f.t.Helper()
	if d.told == nil {
		d.want(f.t, want)
	} else if done := pgtest.Get[int](f.t, f.db, `SELECT count(*) FROM presstime.deliveries WHERE state = 'done'`); d.told() != done+f.repeats {
		f.t.Fatalf("%d events were told, and %d are recorded", d.told(), done)
	}
}

func (d destination) want(t *testing.T, want map[int64]string) {
	t.Helper()
	got := d.live()
	titled := d.sink().Traits().Feed == delivery.Copies
	if !maps.EqualFunc(got, want, func(a, b string) bool { return a == b || (a == "" && !titled) }) {
		t.Fatalf("the destination has %v, want %v", got, want)
	}
}

// contract is what every sink promises. Its steps share one destination, as they stop it.
func contract(t *testing.T, open func(*testing.T) destination) {
	step := func(name string, test func(*testing.T, *fixture, destination, *delivery.Outbox)) {
		t.Run(name, func(t *testing.T) {
			f, d := newFixture(t), open(t)
			test(t, f, d, f.outbox("sink", d.sink(), nil))
		})
	}

	step("it follows publishes, downs and ups", func(t *testing.T, f *fixture, d destination, o *delivery.Outbox) {
		_, err := o.Check(t.Context())
		must(t, err)
		f.publish(1, 2)
		f.deliverAll(o)
		d.follows(f, map[int64]string{1: "News 1", 2: "News 2"})
		f.enable(1, 0)
		f.deliverAll(o)
		d.follows(f, map[int64]string{2: "News 2"})
		f.enable(1, 1)
		f.exec(`UPDATE wm_news SET title = 'Corrected', status = 4, publish_time = now() WHERE id = 2`)
		f.publishApproved()
		f.exec(`UPDATE wm_news SET title = 'Not approved', status = 1 WHERE id = 2`)
		f.deliverAll(o)
		d.follows(f, map[int64]string{1: "News 1", 2: "Corrected"})
		f.want("5", `SELECT count(*) FROM presstime.history WHERE kind = 'deliver:sink'`)
	})

	step("an article that is published down is told of when it comes up", func(t *testing.T, f *fixture, d destination, o *delivery.Outbox) {
		f.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, status, enable) VALUES (1, 7, 3, 'Held', 4, 0)`)
		f.publishApproved()
		f.deliverAll(o)
		d.follows(f, nil)
		f.enable(1, 1)
		f.deliverAll(o)
		d.follows(f, map[int64]string{1: "Held"})
	})

	step("a backlog ends at the latest state", func(t *testing.T, f *fixture, d destination, o *delivery.Outbox) {
		f.publish(1, 2)
		for _, enable := range []int{0, 1, 0} {
			f.enable(1, enable)
			f.enable(2, 1-enable)
		}
		f.deliverAll(o)
		d.follows(f, map[int64]string{2: "News 2"})
	})

	step("a frozen poller's late write does not undo a takedown", func(t *testing.T, f *fixture, d destination, o *delivery.Outbox) {
		f.publish(1, 1)
		late := d.sink()
		f.outbox("sink", late, nil) // to close it
		thaw := f.freeze("sink", late)
		f.enable(1, 0)
		f.endLeases()
		f.deliverAll(o)
		thaw()
		f.deliverAll(o)
		d.follows(f, nil)
	})

	if open(t).sink().Traits().Feed == delivery.Copies {
		step("it can be read back, and pruned", resyncContract)
	}

	step("a stop in mid-stream parks nothing and loses nothing", func(t *testing.T, f *fixture, d destination, o *delivery.Outbox) {
		n := d.sink().Traits().Batch + 40
		f.publish(1, n)
		if first, err := o.Pass(t.Context(), engine.Pass{}); err != nil || first.Done == 0 || first.Done == n {
			t.Fatalf("the first pass did %d of %d: %v, %v", first.Done, n, err, first.Outage)
		}
		d.stop()
		f.drain(o) // requests that were under way may yet succeed
		f.enable(1, 0)
		for range 10 {
			f.endBackoff()
			if result := f.drain(o); result.Outage == nil || result.Failed > 0 {
				t.Errorf("with the destination stopped: outage %v, %d failed", result.Outage, result.Failed)
			}
		}
		f.want("true 0", `SELECT (retrying > 0 AND last_error <> '') || ' ' || failed FROM presstime.dashboard WHERE kind = 'deliver:sink'`)
		d.restart()
		f.deliverAll(o)
		live := map[int64]string{}
		for id := 2; id <= n; id++ {
			live[int64(id)] = fmt.Sprint("News ", id)
		}
		d.follows(f, live)
		pgtest.Want(t, f.db, n+1, `SELECT count(*) FROM presstime.deliveries WHERE state = 'done' AND event_type <> 'article.resync'`)
	})
}

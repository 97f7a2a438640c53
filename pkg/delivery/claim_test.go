package delivery

import (
	"slices"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

// publishedThenDown is an outbox in which two events of one article wait.
func publishedThenDown(t *testing.T, feed Feed) *Outbox {
	t.Helper()
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `INSERT INTO presstime.kind (kind, events, digest) VALUES ('deliver:a', '{%}', '');
		INSERT INTO presstime.event (type, article_id, data) VALUES ('article.published', 1, '{}'), ('article.down', 1, '{}')`)
	return &Outbox{db: db, kind: "deliver:a", traits: Traits{Feed: feed, Batch: 10}, policy: Policy{Timeout: time.Hour}}
}

func TestAClaimThatIsSentTwiceKeepsItsRows(t *testing.T) {
	t.Parallel()
	o := publishedThenDown(t, Copies)
	first, other := o.newLease(), o.newLease()
	for i, claim := range []struct {
		batch *lease
		want  int
	}{{first, 2}, {first, 2}, {other, 0}} {
		if err := o.claim(t.Context(), claim.batch); err != nil || len(claim.batch.Leased) != claim.want {
			t.Fatalf("claim %d leased %v (%v), want %d rows", i+1, claim.batch.Leased, err, claim.want)
		}
	}
	pgtest.Want(t, o.db, 0, `SELECT count(*) FROM presstime.doubt`)
}

func TestAClaimLeavesAnEarlierEventThatWasLeasedMeanwhile(t *testing.T) {
	t.Parallel()
	o := publishedThenDown(t, Events)
	pgtest.Race(t, o.db, `UPDATE presstime.delivery SET lease = 'other', leased_until = now() + interval '1 hour' WHERE event_id = 1`, func() error {
		return o.claim(t.Context(), o.newLease())
	})
	pgtest.Want(t, o.db, "other", `SELECT lease FROM presstime.delivery WHERE event_id = 1`)
}

func claimed(t *testing.T, o *Outbox, b *lease) *lease {
	t.Helper()
	if err := o.claim(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	if b.renewal != nil {
		t.Cleanup(func() { b.renewal.release(b.Leased) })
	}
	return b
}

// freeze has a lease run out as that of a frozen poller does.
func freeze(t *testing.T, b *lease) {
	pgtest.Eventually(t, "a moment between two renewals", b.renewal.timer.Stop)
	b.renewal.until.Store(new(time.Now().Add(-time.Second)))
	pgtest.Exec(t, b.renewal.db, `UPDATE presstime.delivery SET leased_until = now()`)
}

func TestALeaseIsRenewedWhileItsBatchIsInFlight(t *testing.T) {
	t.Parallel()
	o := publishedThenDown(t, Copies)
	b := claimed(t, o, o.newLease())
	b.renewal.release([]string{"1"})
	first := pgtest.Get[time.Time](t, o.db, `SELECT max(leased_until) FROM presstime.delivery`)
	pgtest.Eventually(t, "a lease that has outlasted its first term", func() bool {
		return pgtest.Get[bool](t, o.db, `SELECT now() > $1 AND leased_until > now() FROM presstime.delivery WHERE event_id = 2`, first)
	})
	pgtest.Want(t, o.db, "2", `SELECT string_agg(event_id::text, ' ') FROM presstime.delivery WHERE leased_until > $1::timestamptz + '1 s'`, first)
}

func TestAPollerThatThawsGoesOnOnlyIfNobodyHasTakenOver(t *testing.T) {
	t.Parallel()
	for _, takenOver := range []bool{false, true} {
		o := publishedThenDown(t, Copies)
		frozen := claimed(t, o, o.newLease())
		freeze(t, frozen)
		if takenOver {
			if next := claimed(t, o, o.newLease()); len(next.Leased) != 2 || !slices.Equal(next.replaces, []string{frozen.Lease}) {
				t.Errorf("the next poller got %v, in place of %v", next.Leased, next.replaces)
			}
			if !Expired(WithLease(t.Context(), Lease{Held: frozen.renewal.held})) {
				t.Error("it may write what another poller has")
			}
		} else {
			pgtest.Eventually(t, "the lease is its own again", frozen.renewal.held)
			pgtest.Want(t, o.db, int64(2), `SELECT count(*) FROM presstime.delivery WHERE leased_until > due_at + '3 s'`)
		}
	}
}

func TestAStreamDoesNotTakeOverFromItself(t *testing.T) {
	t.Parallel()
	o := publishedThenDown(t, Events)
	s := newStream(o)
	if leased, err := s.fill(t.Context()); leased != 2 || err != nil {
		t.Fatalf("leased %d: %v", leased, err)
	}
	freeze(t, s.leases[0]) // as after an outage of the database
	pgtest.Exec(t, o.db, `INSERT INTO presstime.event (type, article_id, data) VALUES ('article.up', 1, '{}'), ('article.published', 2, '{}')`)
	if leased, err := s.fill(t.Context()); leased != 1 || err != nil {
		t.Errorf("leased %d (%v), want only the other article's event", leased, err)
	}
}

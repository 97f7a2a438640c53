package delivery

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/poll"
)

var (
	//go:embed resync.sql
	resyncSQL    string
	resyncScript = database.NewScript[resyncParams](byKey + resyncSQL)
)

type resyncParams struct {
	Batch *lease
	From  int64 // the least article id
}

// Resync writes every visible article to the sink and removes every other, beside any working
// poller. It queues one batch at a time and sends it itself, so no live delivery waits behind it.
// It reports each batch, and stops at an outage.
func (o *Outbox) Resync(ctx context.Context, report func(poll.Result)) error {
	if o.traits.Feed != Copies {
		return errors.New("only a pages or search sink can be rebuilt")
	}
	if err := o.Register(ctx); err != nil {
		return err
	}
	for from, more := int64(math.MinInt64), true; more; {
		b := o.newLease()
		rows, err := database.Select[struct {
			Leased pq.StringArray `db:"leased"`
			Last   *int64         `db:"last"`
			Paused bool           `db:"paused"`
		}](ctx, o.db, limits, resyncScript, resyncParams{b, from})
		switch {
		case err != nil:
			return fmt.Errorf("queue articles: %w", err)
		case rows[0].Paused:
			return fmt.Errorf("the sink is paused: run `poller resume %s` first", o.kind)
		case rows[0].Last == nil:
			return o.stillRetrying(ctx)
		}
		b.Leased, from, more = rows[0].Leased, *rows[0].Last+1, *rows[0].Last < math.MaxInt64
		if err := o.resyncBatch(ctx, b, report); err != nil {
			return err
		}
	}
	return o.stillRetrying(ctx)
}

// stillRetrying reports articles that failed among others that did not, which is no outage of the sink.
func (o *Outbox) stillRetrying(ctx context.Context) error {
	var left struct {
		Count int64  `db:"count"`
		Cause string `db:"cause"`
	}
	err := o.db.GetContext(ctx, &left, `
		SELECT count(*), coalesce(min(last_error), '') AS cause FROM presstime.delivery
		WHERE kind = $1 AND last_error IS NOT NULL AND next_attempt_at IS NOT NULL`, o.kind)
	if err == nil && left.Count > 0 {
		return fmt.Errorf("%d are queued for a poller to try again: %s", left.Count, left.Cause)
	}
	return err
}

// resyncBatch also sends what the batch leaves over, such as the bodies beyond its size.
func (o *Outbox) resyncBatch(ctx context.Context, b *lease, report func(poll.Result)) error {
	result, err := o.deliver(ctx, b)
	for left := len(b.Leased); ; result, err = o.Pass(ctx) {
		report(result)
		left -= result.Done + result.Failed
		if err := errors.Join(err, result.Outage); err != nil || left <= 0 || result.Wait > 0 {
			return err
		}
	}
}

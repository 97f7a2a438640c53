package delivery

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/internal/copies"
	"github.com/presstime/presstime/internal/timeout"
	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/poll"
)

// byKey keeps the planner to lookups by key, whatever the statistics of a table that has only just filled.
const byKey = `SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off; SET LOCAL enable_material = off;
`

const settleTimeout = 5 * time.Second

var (
	//go:embed claim.sql
	claimSQL string
	//go:embed load.sql
	loadSQL string
	//go:embed settle.sql
	settleSQL string

	claimScript  = database.NewScript[*lease](byKey + claimSQL)
	loadScript   = database.NewScript[*lease](byKey + loadSQL)
	settleScript = database.NewScript[*lease](byKey + settleSQL)

	limits = database.Limits{Lock: time.Second, Statement: 15 * time.Second}
)

// lease is a batch of deliveries that one poller has claimed. Its exported fields are for the scripts.
type lease struct {
	Kind, Poller, Lease string
	LeaseTime           time.Duration
	LongestBackoff      time.Duration
	Size                int
	RetriedRemovals     int      // how many that have failed go to the head of the batch
	States, Copies      bool     // what the sink is fed; Copies implies States
	Bodies              bool     // content is read
	Leased              []string // event ids, in the queue's order
	ArticleIDs          []string // in their place, for a batch that is only read

	began    time.Time // before the lease did
	items    []loaded
	outcomes []error
	stopped  bool // the poller was stopped meanwhile, so a failure is not the destination's
}

// loaded is an item as load.sql has it.
type loaded struct {
	Item

	NewsID     *int64         `db:"news_id"`
	FormerURLs pq.StringArray `db:"former_urls"`
	CededURLs  pq.StringArray `db:"ceded_urls"`
	Stored     copyRow        `db:"stored"`
}

func (o *Outbox) newLease() *lease {
	b := &lease{
		Kind: o.kind, Poller: o.cfg.Poller, Lease: rand.Text(), LeaseTime: leaseTime, LongestBackoff: longestBackoff,
		Size: o.traits.Batch, RetriedRemovals: o.traits.Batch, began: time.Now(),
		States: o.traits.Feed != Events, Copies: o.traits.Feed == Copies, Bodies: o.traits.Feed == Copies,
	}
	if o.outage != nil { // Removals may be all that fails, as with a key that may not delete. They must not stop the rest.
		b.RetriedRemovals = 1
	}
	return b
}

// replace changes one outcome to another, wherever the batch has it.
func (b *lease) replace(from, to error) {
	for i, outcome := range b.outcomes {
		if errors.Is(outcome, from) {
			b.outcomes[i] = to
		}
	}
}

func (o *Outbox) claim(ctx context.Context) (*lease, error) {
	b := o.newLease()
	// A claim that a stop cut short would leave its rows waiting for the end of the lease.
	ctx, cancel := timeout.After(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	leased, err := database.Select[pq.StringArray](ctx, o.db, limits, claimScript, b)
	if err != nil {
		return nil, fmt.Errorf("claim deliveries: %w", err)
	}
	b.Leased = leased[0]
	return b, nil
}

// load is apart from claim, so that no lock is held while bodies travel.
func (o *Outbox) load(ctx context.Context, b *lease) error {
	items, err := database.Select[loaded](ctx, o.db, limits, loadScript, b)
	if err != nil {
		return fmt.Errorf("read a batch of deliveries: %w", err)
	}
	records := map[int64]*copies.Record{} // the events of an article share one
	for i, item := range items {
		a := &items[i].Article
		a.PublishTime, a.FirstPublishTime = a.PublishTime.In(o.db.Zone), a.FirstPublishTime.In(o.db.Zone)
		if b.Copies && records[a.ID] == nil {
			records[a.ID] = item.record()
		}
		a.Copy = records[a.ID]
	}
	b.items, b.outcomes = items, All(len(items), ErrNotTried)
	return nil
}

// Outcomes is the JSON that settle.sql reads. It leaves out what was not tried.
func (b *lease) Outcomes() (string, error) {
	type row struct {
		EventID   int64   `json:"event_id"`
		ArticleID *int64  `json:"article_id"`
		Version   int64   `json:"version"`
		Visible   bool    `json:"visible"`
		Outcome   string  `json:"outcome"`
		Error     string  `json:"error,omitempty"`
		Wait      float64 `json:"wait,omitempty"`
	}
	rows := []row{}
	for i, err := range b.outcomes {
		item := b.items[i]
		r := row{EventID: item.EventID, ArticleID: item.ArticleID, Version: item.Article.Version, Visible: item.Article.Visible}
		later, isDeferred := errors.AsType[deferred](err)
		switch {
		case errors.Is(err, ErrNotTried):
			continue
		case err == nil:
			r.Outcome = "done"
		case !isOutage(err):
			r.Outcome = "refused"
		case b.stopped:
			r.Outcome = "interrupted"
		case isDeferred:
			r.Outcome, r.Wait = "deferred", later.wait.Seconds()
		default:
			r.Outcome = "outage"
		}
		if err != nil {
			r.Error = database.Text(err.Error())
		}
		if told, ok := errors.AsType[slowDown](err); ok {
			r.Wait = told.wait.Seconds()
		}
		rows = append(rows, r)
	}
	text, err := json.Marshal(rows)
	return string(text), err
}

// settle records the outcomes and ends the lease. It does so even for a poller that is stopping or
// no longer leads: only that one knows that it may have written something stale.
func (o *Outbox) settle(ctx context.Context, b *lease) (poll.Result, error) {
	ctx, cancel := timeout.After(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	rows, err := database.Select[struct {
		Refused  int             `db:"refused"`
		Lateness pq.Float64Array `db:"lateness"`
	}](ctx, o.db, limits, settleScript, b)
	if err != nil {
		o.unsettled = b
		return poll.Result{}, fmt.Errorf("record a batch of deliveries: %w", err)
	}
	o.unsettled = nil
	return poll.Result{Done: len(rows[0].Lateness), Failed: rows[0].Refused, Lateness: rows[0].Lateness}, nil
}

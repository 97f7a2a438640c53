package delivery

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/pg"
)

// byKey keeps the planner to lookups by key, whatever the statistics of a table that has only just filled.
const byKey = `SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off; SET LOCAL enable_material = off;
`

var (
	//go:embed claim.sql
	claimSQL string
	//go:embed load.sql
	loadSQL string

	claimScript = pg.NewScript[*lease](byKey + claimSQL)
	loadScript  = pg.NewScript[*lease](byKey + loadSQL)

	limits = pg.Limits{Lock: time.Second, Statement: 15 * time.Second}
)

// lease is a batch of deliveries that one poller has claimed. Its exported fields are for the scripts.
type lease struct {
	Kind, Poller, Lease string
	MayWork             string // a condition in SQL
	LeaseTime           time.Duration
	LongestBackoff      time.Duration
	Size                int
	RetriedRemovals     int  // how many that have failed go to the head of the batch
	States, Copies      bool // what the sink is fed; Copies implies States
	Bodies              bool // content is read
	FreshOnly           bool // none that has failed is claimed
	RemovalsOnly        bool
	InFlight            []string // the other leases of this outbox, which it keeps to even if they have run out
	After               string   // a kind that has to finish an event first
	Leased              []string // event ids, in the queue's order
	ArticleIDs          []string // in place of Leased, for a batch that is only read

	renewal     *renewal // nil if nothing was claimed
	replaces    []string // the leases that it has taken over from
	maxAttempts int
	began       time.Time // taken before the claim, so the lease began no earlier
	read        time.Time // taken after its items were read
	items       []loaded
	outcomes    []error
	stopped     bool // the poller was stopped meanwhile, so a failure is not the destination's
}

// loaded is an item as load.sql has it.
type loaded struct {
	Item

	NewsID     *int64         `db:"news_id"`
	FormerURLs pq.StringArray `db:"former_urls"`
	CededURLs  pq.StringArray `db:"ceded_urls"`
	Stored     copyRow        `db:"stored"`

	// Only a sink of Events has these.
	Attempts     int     `db:"attempts"`
	Age          float64 `db:"age"` // seconds, by the database's clock
	AboutArticle bool    `db:"about_article"`
	Superseded   bool    `db:"superseded"` // an update of an article that has gone down since
	unready      error   // why it cannot be sent yet
}

func (o *Outbox) newLease() *lease {
	b := &lease{
		Kind: string(o.kind), Poller: o.cfg.Poller, Lease: rand.Text(), LeaseTime: leaseTime, LongestBackoff: longestBackoff,
		MayWork: fmt.Sprintf("presstime.may_work(%s, %s, %t)", pq.QuoteLiteral(string(o.kind)), pq.QuoteLiteral(o.cfg.Definition.Digest), o.resyncing),
		Size:    o.traits.Batch, RetriedRemovals: o.traits.Batch, began: time.Now(), maxAttempts: o.policy.MaxAttempts,
		States: o.traits.Feed != Events, Copies: o.traits.Feed == Copies, Bodies: o.traits.Feed == Copies,
	}
	if o.policy.AfterPage && o.cfg.Site != nil {
		b.After = string(o.cfg.Site.Kind)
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

func (b *lease) plainItems() []Item {
	items := make([]Item, len(b.items))
	for i, item := range b.items {
		items[i] = item.Item
	}
	return items
}

// part is the lease on some of its items, which can be settled before the others.
func (b *lease) part(indexes []int) *lease {
	p := *b
	p.Leased, p.items, p.outcomes = nil, nil, nil
	for _, i := range indexes {
		p.Leased = append(p.Leased, strconv.FormatInt(b.items[i].EventID, 10))
		p.items, p.outcomes = append(p.items, b.items[i]), append(p.outcomes, b.outcomes[i])
	}
	return &p
}

// unread is the lease on the events that load failed to read, or left out as the batch had grown too large.
func (b *lease) unread() *lease {
	var read []string
	for _, item := range b.items {
		read = append(read, strconv.FormatInt(item.EventID, 10))
	}
	p := b.part(nil)
	p.Leased = without(b.Leased, read)
	return p
}

func (o *Outbox) claim(ctx context.Context, b *lease) error {
	// A claim that a stop cut short would leave its rows waiting for the end of the lease.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	claimed, err := pg.Select[struct{ Events, Replaces pq.StringArray }](ctx, o.db, limits, claimScript, b)
	if err != nil {
		return fmt.Errorf("claim deliveries: %w", err)
	}
	if b.Leased, b.replaces = claimed[0].Events, claimed[0].Replaces; len(b.Leased) > 0 {
		b.renewal = o.startRenewal(b)
	}
	return nil
}

// load is apart from claim, so that no lock is held while bodies travel.
func (o *Outbox) load(ctx context.Context, b *lease) error {
	items, err := pg.Select[loaded](ctx, o.db, limits, loadScript, b)
	if err != nil {
		return fmt.Errorf("read a batch of deliveries: %w", err)
	}
	b.read = time.Now()
	if err := o.describeArticles(ctx, items); err != nil { // as when wm_news is locked, which other events need not wait for
		for i := range items {
			if items[i].AboutArticle {
				items[i].unready = deferred{error: err, wait: pollInterval}
			}
		}
	}
	records := map[int64]*article.Copy{} // the events of an article share one
	for i, item := range items {
		items[i].At = item.At.In(o.db.Zone)
		a := &items[i].Article
		a.PublishTime, a.FirstPublishTime = a.PublishTime.In(o.db.Zone), a.FirstPublishTime.In(o.db.Zone)
		if a.UpdatedTime != nil {
			a.UpdatedTime = new(a.UpdatedTime.In(o.db.Zone))
		}
		if b.Copies && records[a.ID] == nil {
			records[a.ID] = item.record()
		}
		a.Copy = records[a.ID]
	}
	b.items, b.outcomes = items, All(len(items), ErrNotTried)
	return nil
}

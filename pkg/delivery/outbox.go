package delivery

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

const (
	pollInterval = time.Second

	// An attempt begins this soon after its claim, or not at all. So it has its whole timeout, and what it sends is fresh.
	startWindow = 5 * time.Second

	// longestBackoff keeps the first attempt after an outage within 30 s of its end.
	longestBackoff = 8 * time.Second
)

var (
	//go:embed probe.sql
	probeSQL string
	//go:embed register.sql
	registerSQL    string
	registerScript = pg.NewScript[registration](registerSQL)
)

type registration struct {
	Kind                   engine.Kind
	Digest, Design         string
	Patterns               []string
	Copies, FollowsEditors bool
}

// probe is what the latest poll saw.
type probe struct {
	MayWork     bool `db:"may_work"`
	Pending     bool `db:"pending"` // false during a pause
	Due         bool `db:"due"`
	RewritesDue bool `db:"rewrites_due"`
}

// Config has the settings of one sink's outbox.
type Config struct {
	Definition engine.Definition
	Poller     string // the id written to history

	// StaticBase, for one pages sink only, is the address under which it sets ap_article.static_url.
	StaticBase *string
	// OtherBases are those of the other pages sinks, which remove the pages below them.
	OtherBases *[]string

	// Site is the pages sink that sets static_url, if there is one. Events have its addresses.
	Site *Site
}

// Outbox is the task that feeds one sink.
type Outbox struct {
	db     *pg.DB
	sink   Sink
	traits Traits
	policy Policy
	cfg    Config
	kind   engine.Kind

	mode      engine.Mode
	resyncing bool      // so it also works in a copy of the database
	passedAt  time.Time // when its latest pass ended
	found     probe
	outage    error         // the latest, until something is delivered or nothing is left
	backoff   time.Duration // between batches that all fail
	unsettled *lease        // sent, but the database has not heard of it yet
	well      atomic.Bool   // its latest pass met no fault

	folderChecks singleflight.Group
	folderSeenAt time.Time
	newMark      string // in the folder, but perhaps not in the database

	stream  *stream // for a sink that takes one event at a time
	spacing spacing // for one that makes a message of each batch
}

// New returns the outbox of a sink.
func New(db *pg.DB, sink Sink, cfg Config) *Outbox {
	o := &Outbox{db: db, sink: sink, traits: sink.Traits(), cfg: cfg, kind: cfg.Definition.Kind}
	o.policy = Policy{Timeout: DefaultTimeout}
	if s, ok := sink.(PolicySink); ok {
		o.policy = s.Policy()
	}
	if o.spacing.least = o.policy.Interval; o.policy.Concurrency > 0 {
		o.stream = newStream(o)
	}
	return o
}

// Info implements poll.Task.
func (o *Outbox) Info() engine.Info {
	info := engine.Info{Kind: o.kind, FollowsEvents: true}
	if o.policy.Interval > 0 {
		info.Longest = time.Minute + o.policy.Timeout
	}
	return info
}

// Definition is the sink's.
func (o *Outbox) Definition() engine.Definition { return o.cfg.Definition }

// Register has events fan out to the sink from now on, whichever poller causes them. It is for once its definition is in force.
func (o *Outbox) Register(ctx context.Context) error {
	patterns := []string{"article.%"}
	if o.traits.Feed == Events {
		patterns = nil
		for _, pattern := range o.traits.Events {
			if strings.Trim(pattern, "*") == "" {
				pattern = "*" // the one that presstime.takes knows
			}
			patterns = append(patterns, strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`, "*", "%").Replace(pattern))
		}
	}
	own := registration{o.kind, o.cfg.Definition.Digest, o.design(), patterns, o.traits.Feed == Copies, o.traits.Feed == States}
	if _, err := pg.Select[bool](ctx, o.db, pg.Limits{Lock: time.Second}, registerScript, own); err != nil {
		return fmt.Errorf("register %s: %w", o.kind, err)
	}
	return nil
}

// design is "" but for the pages sink that sets static_url, or any if none does.
func (o *Outbox) design() string {
	if s, ok := o.sink.(interface{ Design() string }); ok && (o.cfg.Site == nil || o.cfg.Site.Kind == o.kind) {
		return s.Design()
	}
	return ""
}

// Pass delivers one batch.
func (o *Outbox) Pass(ctx context.Context, pass engine.Pass) (engine.Result, error) {
	o.mode = pass.Mode
	result, err := o.pass(ctx, pass)
	o.passedAt = time.Now()
	o.well.Store(err == nil && result.Outage == nil)
	return result, err
}

func (o *Outbox) pass(ctx context.Context, pass engine.Pass) (engine.Result, error) {
	if o.stream != nil {
		defer o.stream.stopIfEnded(ctx)
		if o.stream.busy() {
			outcome, err := o.stream.work(ctx)
			outcome.Outage = o.outage
			return outcome.Result, err
		}
	}
	if o.unsettled != nil {
		return o.settle(ctx, o.unsettled)
	}
	result, err := engine.Steps{Probe: o.probe, Work: o.work, Idle: func() time.Duration { return pollInterval }}.Pass(ctx, pass)
	result.Outage = o.outage
	return result, err
}

// probe is all that an idle poll costs.
func (o *Outbox) probe(ctx context.Context) (engine.Found, error) {
	if err := o.db.Within(engine.ProbeTimeout).GetContext(ctx, &o.found, probeSQL, o.kind, o.cfg.Definition.Digest, o.resyncing); err != nil {
		return engine.Found{}, fmt.Errorf("look for deliveries: %w", err)
	}
	if !o.found.MayWork {
		o.outage = nil
	} else if !o.found.Pending {
		o.outage = o.watchFolder(ctx)
	} else if o.outage == nil && time.Since(o.passedAt) > 2*pollInterval && o.mode != engine.Once { // another poller may have been at work
		if err := o.inheritOutage(ctx); err != nil {
			return engine.Found{}, err
		}
	}
	o.found.RewritesDue = o.found.RewritesDue && o.traits.Feed == Copies
	return engine.Found{Due: o.found.Due || o.found.RewritesDue}, nil
}

func (o *Outbox) work(ctx context.Context, _ engine.Pass) (engine.Outcome, error) {
	if o.stream != nil {
		return o.stream.work(ctx)
	}
	if o.found.Due {
		if !o.spacing.await(ctx) {
			return engine.Outcome{}, ctx.Err()
		}
		b := o.newLease()
		if err := o.claim(ctx, b); err != nil {
			return engine.Outcome{}, err
		}
		if len(b.Leased) > 0 {
			result, err := o.deliver(ctx, b)
			return engine.Outcome{Result: result, More: true}, err
		}
	}
	if !o.found.RewritesDue {
		return engine.Outcome{}, nil
	}
	checked, err := o.queueRewrites(ctx)
	return engine.Outcome{More: checked > 0}, err
}

// deliver sends a leased batch and records the outcomes.
func (o *Outbox) deliver(ctx context.Context, b *lease) (engine.Result, error) {
	leased := WithLease(ctx, Lease{Name: b.Lease, Replaces: b.replaces, Held: b.renewal.held})
	bounded, cancel := context.WithDeadline(leased, b.began.Add(startWindow+o.policy.Timeout))
	defer cancel()
	err := o.load(bounded, b)
	if err == nil && Expired(bounded) {
		err = errors.New("the batch was read too late to be sent")
	}
	if err == nil && b.Copies {
		if err = o.sendCopies(bounded, b); err == nil {
			err = o.resendConflicts(bounded, b)
		}
		err = errors.Join(err, o.setStaticURLs(ctx, b))
		o.refuseUnreached(b)
	} else if err == nil {
		o.send(bounded, b, o.sink.Send, ErrNotTried)
		err = o.setStaticURLs(ctx, b)
	}
	b.stopped = ctx.Err() != nil
	result, settleErr := o.settle(ctx, b)
	o.pace(b, &result)
	return result, errors.Join(err, settleErr)
}

// send gives the sink those items whose outcome so far is the one named.
func (o *Outbox) send(ctx context.Context, b *lease, to func(context.Context, []Item) []error, outcome error) {
	all := b.plainItems()
	var items []Item
	var shares [][]int // for each of items, the entries of the batch that take its outcome
	for _, group := range byArticle(all) {
		first := all[group[0]]
		switch {
		case !errors.Is(b.outcomes[group[0]], outcome):
		case o.traits.Feed != Events && first.ArticleID == nil:
			b.outcomes[group[0]] = nil // left by a sink of another type that had this name
		case o.traits.Feed == Copies:
			items, shares = append(items, all[group[len(group)-1]]), append(shares, group)
		default:
			for _, i := range group {
				if outcome, decided := o.withoutSending(b, &b.items[i]); decided {
					b.outcomes[i] = outcome
				} else {
					items, shares = append(items, all[i]), append(shares, []int{i})
				}
			}
		}
	}
	if len(items) == 0 {
		return
	}
	outcomes := to(ctx, items)
	for n, outcome := range outcomes {
		for _, i := range shares[n] {
			b.outcomes[i] = o.explain(outcome)
		}
	}
	o.spacing.sent(len(items) > 1 && outcomes[0] == nil)
}

// withoutSending gives the outcome of an event that is not to be sent.
func (o *Outbox) withoutSending(b *lease, item *loaded) (outcome error, decided bool) {
	if limit := o.policy.ExpireAfter; item.Superseded || limit > 0 && item.Age > (limit-time.Since(b.read)).Seconds() {
		return errExpired, true
	}
	if item.unready != nil {
		return item.unready, true
	}
	return nil, o.traits.Feed == Events && item.Type == Resync // left by a sink of another type that had this name
}

// Check tests the destination.
func (o *Outbox) Check(ctx context.Context) ([]string, error) {
	folders, err := o.folders(ctx)
	if err == nil && folders.Present.Mark != "" {
		err = o.checkFolder(ctx, folders.Present)
	}
	if err != nil {
		return nil, err
	}
	return o.sink.Check(ctx)
}

// Preview says what is waiting now.
func (o *Outbox) Preview(ctx context.Context) (string, error) {
	var waiting int64
	err := o.db.GetContext(ctx, &waiting, `SELECT count(*) FROM presstime.delivery WHERE kind = $1 AND next_attempt_at <= now()`, o.kind)
	return fmt.Sprintf("%d waiting to be delivered, besides what the other jobs would add.", waiting), err
}

// Close hangs up on the destination.
func (o *Outbox) Close() (err error) {
	if o.stream != nil && o.stream.busy() { // it was stopped between two passes, or while the database was out
		err = o.stream.stop(context.Background())
	}
	if closer, ok := o.sink.(io.Closer); ok {
		err = errors.Join(err, closer.Close())
	}
	return err
}

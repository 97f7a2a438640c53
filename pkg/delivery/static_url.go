package delivery

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// staticURLTimeout lets a batch that was sent in time end while its lease is still renewed.
const staticURLTimeout = 4 * time.Second

var (
	//go:embed static_url.sql
	staticURLSQL    string
	staticURLScript = pg.NewScript[string](byKey + staticURLSQL)
)

// deferred is the outcome of a delivery that has to wait, at no cost in attempts and with no blame on the destination.
type deferred struct {
	error
	wait    time.Duration
	asAfter int // it backs off at least as one that has failed so many attempts before
}

var (
	errLocked     = deferred{error: errors.New("static_url is waiting for a lock that another transaction holds")}
	errNotReached = deferred{error: errors.New("static_url is waiting behind slow updates of other articles")}
)

// setStaticURLs has static_url name each page that was written, and none that was removed. A delivery
// whose article cannot be updated is not finished.
func (o *Outbox) setStaticURLs(ctx context.Context, b *lease) error {
	if o.cfg.StaticBase == nil {
		return nil
	}
	q := &staticURLs{Outbox: o, lease: b, itemsOf: map[string][]int{}}
	for i, item := range b.items {
		a := item.Article
		stale := a.Visible && a.StaticURL != a.URL(*o.cfg.StaticBase) || !a.Visible && o.removed(a)
		if key := strconv.FormatInt(a.ID, 10); b.outcomes[i] == nil && stale {
			q.itemsOf[key], b.outcomes[i] = append(q.itemsOf[key], i), errNotReached
		}
	}
	_, err := engine.NewDriver(o.db, q, len(q.itemsOf), staticURLTimeout).Do(ctx, engine.Run, slices.Sorted(maps.Keys(q.itemsOf)))
	if err == nil {
		return nil
	}
	err = fmt.Errorf("set static_url: %w", err)
	b.replace(errNotReached, err)
	return err
}

// removed reports whether the page that static_url names went with the removal of its article.
func (o *Outbox) removed(a article.Article) bool {
	if _, ok := o.sink.(keeper); !ok { // it may have been named under an earlier base_url
		return strings.HasSuffix(a.StaticURL, a.URL(""))
	}
	return a.StaticURL != "" && !slices.Contains(o.unreached(a), a.StaticURL)
}

// staticURLs is the articles of a lease whose static_url has to change, as the batch driver sees them.
type staticURLs struct {
	*Outbox
	lease   *lease
	itemsOf map[string][]int // by article id
}

func (q *staticURLs) Try(ctx context.Context, db *pg.DB, s engine.Selection) (engine.Outcome, error) {
	type page struct {
		ID      int64  `json:"id"`
		Version int64  `json:"version"`
		Visible bool   `json:"visible"`
		URL     string `json:"url"`
	}
	pages := make([]page, len(s.Keys))
	for i, key := range s.Keys {
		a := q.lease.items[q.itemsOf[key][0]].Article
		pages[i] = page{a.ID, a.Version, a.Visible, a.URL(*q.cfg.StaticBase)}
	}
	text, err := json.Marshal(pages)
	if err != nil {
		return engine.Outcome{}, err
	}
	locked, err := pg.Select[pq.StringArray](ctx, db, s.Limits(), staticURLScript, string(text))
	if err != nil {
		return engine.Outcome{}, err
	}
	for _, key := range s.Keys {
		q.setOutcome(key, nil)
	}
	for _, key := range locked[0] {
		q.setOutcome(key, errLocked)
	}
	return engine.Outcome{Claimed: len(s.Keys)}, nil
}

func (*staticURLs) List(_ context.Context, _ *pg.DB, s engine.Selection) (rows []engine.Row, _ engine.Cursor, _ error) {
	for _, key := range s.Keys {
		rows = append(rows, engine.Row{Key: key})
	}
	return rows, engine.Cursor{}, nil
}

// Record only notes the outcome, which is stored with those of the other deliveries. A bad row is parked at once,
// as a delivery has no limit on attempts and would be retried for ever.
func (q *staticURLs) Record(_ context.Context, row engine.Row, failure engine.Failure) (bool, error) {
	cause := errors.New("set static_url: " + failure.Cause)
	if failure.Charged() {
		q.setOutcome(row.Key, Refuse(cause))
	} else {
		q.setOutcome(row.Key, deferred{error: cause, wait: failure.Wait})
	}
	return true, nil
}

func (q *staticURLs) setOutcome(key string, outcome error) {
	for _, i := range q.itemsOf[key] {
		q.lease.outcomes[i] = outcome
	}
}

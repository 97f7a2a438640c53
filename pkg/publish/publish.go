// Package publish has the tasks of articles: it publishes them, takes them down and does releases, each when its time has come.
//
// A batch of articles is one call of presstime.publish (sql/objects/articles/publish.sql), which claims, writes
// and commits. So any number of publishers can run at once, and one that dies or freezes leaves nothing behind.
package publish

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

const (
	batchTimeout = 15 * time.Second

	// passLength is about how long one pass works on a backlog. The next starts from the head of the
	// queue again, and so finds what was approved meanwhile.
	passLength = 2 * time.Second
)

// Config has the settings of publishing.
type Config struct {
	Poller       string // the id written to history
	PollInterval time.Duration
	BatchSize    int
	Workers      int           // statements at once while there is a backlog
	MaxAge       time.Duration // older articles are parked until retried; 0 is no limit
	Retry        engine.RetryPolicy
}

// Publisher has the tasks that publish.
type Publisher struct {
	db  *pg.DB
	cfg Config

	// drained is the latest time, by the database's clock, at which the sweep saw nothing due.
	drained atomic.Pointer[time.Time]

	// retryDue is what the latest probe saw, which spares the retry task a poll of its own.
	retryDue atomic.Bool
}

// New returns a publisher.
func New(db *pg.DB, cfg Config) *Publisher {
	p := &Publisher{db: db, cfg: cfg}
	p.retryDue.Store(true)
	return p
}

// Info is that of each of its tasks. It allows a pass the time to find a slow row.
func (p *Publisher) Info() engine.Info {
	return engine.Info{Kind: engine.Publish, Longest: 2 * time.Minute, Pool: p.db}
}

// Sweep returns the task that scans the whole queue. It alone makes every first attempt, but
// has to pass over parked rows, dead index entries and any backlog to reach what has just fallen due.
func (p *Publisher) Sweep() engine.Task { return &sweep{Publisher: p, driver: p.newDriver()} }

// Punctual returns the task that wakes when an article falls due. It looks only at the last moments
// of the queue, so nothing older can slow it.
func (p *Publisher) Punctual() engine.Task { return &punctual{Publisher: p, driver: p.newDriver()} }

// Retries returns the task that makes the later attempts of rows that have failed, so that
// however slow those are, they delay no other row.
func (p *Publisher) Retries() engine.Task { return &retries{Publisher: p, driver: p.newDriver()} }

func (p *Publisher) newDriver() *engine.Driver {
	return engine.NewDriver(p.db, p.queue(), p.cfg.BatchSize, batchTimeout)
}

// period is a little under the poll interval, which leaves time to publish within it what a poll finds.
func (p *Publisher) period() time.Duration {
	return p.cfg.PollInterval - min(p.cfg.PollInterval/10, 20*time.Millisecond)
}

var (
	publishScript = pg.NewScript[params](`
		SELECT * FROM presstime.publish(
		  poller => {{quote .Poller}}, batch_size => {{.Limit}},
		  from_time => {{quote .FromTime}}, from_id => {{quote .FromID}}, only_ids => nullif({{quoteAll .Keys}}::bigint[], '{}'),
		  max_age => nullif({{interval .MaxAge}}, '0'), max_attempts => {{.Retry.MaxAttempts}}, backoff => {{interval .Retry.Backoff}},
		  drained_at => nullif({{quote .Drained}}, '')::timestamptz)
		WHERE {{.AtWork "publish"}}`)

	//go:embed list.sql
	listSQL    string
	listScript = pg.NewScript[params](listSQL)
)

// params are the values of one batch. A cursor is a time in the queue, as text, and a news id.
type params struct {
	Config
	engine.Selection
	Drained string
}

func (p params) FromTime() string { return cmp.Or(p.From.Value, "-infinity") }
func (p params) FromID() string   { return cmp.Or(p.From.Key, strconv.FormatInt(math.MinInt64, 10)) }

// after is the cursor just past a news. At the greatest id it stays, which only has that row looked at again.
func after(queueTime string, id int64) engine.Cursor {
	return engine.Cursor{Value: queueTime, Key: strconv.FormatInt(max(id+1, id), 10)}
}

// queue is the due news, as the batch driver sees it.
type queue struct {
	*Publisher
	engine.Failures
}

func (p *Publisher) queue() queue {
	return queue{p, engine.Failures{DB: p.db, Kind: engine.Publish, Policy: p.cfg.Retry}}
}

func (q queue) params(s engine.Selection) params {
	p := params{Config: q.cfg, Selection: s}
	if drained := q.drained.Load(); drained != nil {
		p.Drained = drained.UTC().Format(time.RFC3339Nano)
	}
	return p
}

func (q queue) Try(ctx context.Context, db *pg.DB, s engine.Selection) (engine.Outcome, error) {
	rows, err := pg.Select[batchResult](ctx, db, s.Limits(), publishScript, q.params(s))
	if err != nil {
		return engine.Outcome{}, fmt.Errorf("publish a batch: %w", err)
	}
	r := rows[0]
	return engine.Committed(r.Claimed, r.Failed, r.Lateness, after(r.LastTime, r.LastID)), nil
}

// batchResult is the result of presstime.publish.
type batchResult struct {
	Claimed  int             `db:"claimed"`
	Failed   int             `db:"failed"`
	Lateness pq.Float64Array `db:"lateness"`
	LastTime string          `db:"last_time"`
	LastID   int64           `db:"last_id"`
}

// List puts last the news with no author or channel. They write no article, so together they hardly ever need halving.
func (q queue) List(ctx context.Context, db *pg.DB, s engine.Selection) ([]engine.Row, engine.Cursor, error) {
	listed, err := pg.Select[struct {
		engine.Row
		ID         int64  `db:"id"`
		QueueTime  string `db:"queue_time"`
		HasProblem bool   `db:"has_problem"`
	}](ctx, db, s.Limits(), listScript, q.params(s))
	if err != nil || len(listed) == 0 {
		return nil, s.From, err
	}
	var sound, others []engine.Row
	for _, news := range listed {
		if news.HasProblem {
			others = append(others, news.Row)
		} else {
			sound = append(sound, news.Row)
		}
	}
	last := listed[len(listed)-1]
	return slices.Concat(sound, others), after(last.QueueTime, last.ID), nil
}

// Package publish turns approved rows of wm_news into articles when their time has come.
//
// A batch is one call of presstime.publish (sql/objects/articles/publish.sql), which claims, writes
// and commits. So any number of publishers can run at once, and one that dies or freezes leaves nothing behind.
package publish

import (
	"sync/atomic"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

const (
	kind = "publish"

	batchTimeout = 15 * time.Second

	// passLength is about how long one pass works on a backlog. The next starts from the head of the
	// queue again, and so finds what was approved meanwhile.
	passLength = 2 * time.Second
)

// info allows a pass the time to find a slow row.
var info = engine.Info{Kind: kind, Timeout: 2 * time.Minute}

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
	return engine.NewDriver(p.queue(), p.cfg.BatchSize, batchTimeout)
}

// period is a little under the poll interval, which leaves time to publish within it what a poll finds.
func (p *Publisher) period() time.Duration {
	return p.cfg.PollInterval - min(p.cfg.PollInterval/10, 20*time.Millisecond)
}

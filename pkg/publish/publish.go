// Package publish turns approved rows of wm_news into articles when their time has come.
//
// A batch is one statement that claims, writes and commits, so any number of publishers can run
// at once, and one that dies or freezes leaves nothing behind.
package publish

import (
	_ "embed"
	"sync/atomic"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
)

const (
	kind = "publish"

	// recentWindow is how far back the punctual task looks.
	recentWindow = 2 * time.Second
)

//go:embed queue.sql
var queueSQL string

// Config has the settings of publishing.
type Config struct {
	Poller       string // the id written to history
	PollInterval time.Duration
	BatchSize    int
	Workers      int           // statements at once while there is a backlog
	MaxAge       time.Duration // older articles are parked until retried; 0 is no limit
	Retry        jobs.Policy
}

// Publisher has the tasks that publish.
type Publisher struct {
	db  *database.DB
	cfg Config

	// drained is the latest time, by the database's clock, at which nothing was left due.
	drained atomic.Pointer[time.Time]

	// retryDue is what the latest probe saw, which spares the retry task a poll of its own.
	retryDue atomic.Bool
}

// New returns a publisher.
func New(db *database.DB, cfg Config) *Publisher {
	p := &Publisher{db: db, cfg: cfg}
	p.retryDue.Store(true)
	return p
}

// Sweep returns the task that scans the whole queue. It alone makes every first attempt, but
// has to pass over parked rows, dead index entries and any backlog to reach what has just fallen due.
func (p *Publisher) Sweep() poll.Task { return &scan{batcher: p.newBatcher()} }

// Punctual returns the task that wakes when an article falls due. It looks only at the last moments
// of the queue, so nothing older can slow it.
func (p *Publisher) Punctual() poll.Task { return &scan{batcher: p.newBatcher(), window: recentWindow} }

// Retries returns the task that makes the later attempts of rows that have failed, so that
// however slow those are, they delay no other row.
func (p *Publisher) Retries() poll.Task { return &retries{batcher: p.newBatcher()} }

// position is a place in the queue. The time is text, in the form of the column that it came from.
type position struct {
	Time string `db:"time"`
	ID   int64  `db:"id"`
}

// next is the place just after p. At the greatest id it stays, which only has that row looked at again.
func (p position) next() *position { return &position{Time: p.Time, ID: max(p.ID+1, p.ID)} }

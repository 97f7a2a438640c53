// Package prune deletes what Presstime remembers of finished work, once that is older than the
// retention. It never deletes anything pending, nor a row of a business table.
package prune

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/presstime/presstime/internal/clock"
	"github.com/presstime/presstime/internal/schema"
	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/poll"
)

const (
	batchSize = 5000

	// stint is how long a backlog is worked on, and then rested from. Articles matter more.
	stint = 2 * time.Second

	idleWait = 10 * time.Minute
)

var (
	//go:embed prune.sql
	pruneSQL string

	script = database.NewScript[params](pruneSQL)
	limits = database.Limits{Lock: 5 * time.Second, Statement: 30 * time.Second}
	tables = []string{"done", "tally", "event", "audit"}

	// articleTables have nothing to prune in an installation with no articles.
	articleTables = []string{"failure", "idempotency", "release", "preview_link"}
)

type params struct {
	Table     string
	Retention time.Duration
	BatchSize int
}

// Now is the time that ages count to.
func (params) Now() string { return clock.Earlier() }

// Task is the clean-up. It does no jobs, so it has no row in the dashboard and counts nothing as done.
type Task struct {
	db        *database.DB
	log       *slog.Logger
	retention time.Duration
	revisions time.Duration
}

// New returns the task that deletes what is older than retention.
func New(db *database.DB, log *slog.Logger, retention time.Duration) *Task {
	return &Task{db: db, log: log, retention: retention}
}

// WithRevisions has the task also delete revisions that were replaced longer ago than this. A retention of 0 keeps all.
func (t *Task) WithRevisions(retention time.Duration) *Task {
	t.revisions = retention
	return t
}

// Info implements poll.Task.
func (*Task) Info() poll.Info { return poll.Info{Kind: "prune"} }

// Pass takes a batch from each table in turn, and from every table at least one.
func (t *Task) Pass(ctx context.Context) (poll.Result, error) {
	total := 0
	defer func() {
		if total > 0 {
			t.log.Info("pruned", "rows", total)
		}
	}()
	installation, err := schema.Read(ctx, t.db)
	if err != nil {
		return poll.Result{}, err
	}
	waiting := t.batches(installation.HasArticles())
	for start := time.Now(); len(waiting) > 0; {
		if time.Since(start) > stint {
			return poll.Result{Wait: stint}, nil
		}
		var unfinished []params
		for _, batch := range waiting {
			deleted, err := database.Select[int](ctx, t.db, limits, script, batch)
			if err != nil {
				return poll.Result{}, fmt.Errorf("prune presstime.%s: %w", batch.Table, err)
			}
			if total += deleted[0]; deleted[0] == batch.BatchSize {
				unfinished = append(unfinished, batch)
			}
		}
		waiting = unfinished
	}
	return poll.Result{Wait: min(idleWait, cmp.Or(t.retention, idleWait), cmp.Or(t.revisions, idleWait))}, nil
}

// batches has the first of each table that is to be pruned.
func (t *Task) batches(articles bool) (list []params) {
	names := tables
	if articles {
		names = slices.Concat(tables, articleTables)
	}
	for _, table := range names {
		size := batchSize
		if table == "release" { // each takes its members along
			size = 10
		}
		if t.retention > 0 || t.revisions == 0 {
			list = append(list, params{table, t.retention, size})
		}
	}
	if articles && t.revisions > 0 {
		list = append(list, params{"revision", t.revisions, batchSize})
	}
	return list
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/publish"
	"github.com/presstime/presstime/pkg/schedule"
	"github.com/presstime/presstime/pkg/schema"
)

// workFlags are the settings of the commands that do jobs.
type workFlags struct {
	configFlag
	electionNameFlag

	ID                string        `placeholder:"NAME" help:"This replica's name in the views. Default: the host name."`
	PollInterval      time.Duration `default:"250ms" help:"How often to look for newly approved articles. Scheduled ones do not wait for it."`
	BatchSize         int           `default:"2000" help:"Articles in one statement."`
	Workers           int           `default:"2" help:"Statements at once while there is a backlog of articles."`
	MaxConnections    *int          `env:"PRESSTIME_POLLER_MAX_CONNECTIONS" placeholder:"N" help:"The most connections to the database. Default: 20, or more to fit --workers."`
	DirectDatabaseURL string        `name:"direct-database-url" placeholder:"URL" help:"PostgreSQL itself, past any pooler, for hints and for schedules with transaction: false. Default: --database-url."`
	MaxAttempts       int           `default:"8" help:"Attempts after which a failing job is parked."`
	RetryBackoff      time.Duration `default:"1s" help:"The wait after a job's first failure. It doubles, up to five minutes."`
	MaxAge            longDuration  `placeholder:"DURATION" help:"Park articles that are overdue by more than this, say 48h or 7d, until they are retried. Default: no limit."`
	Retention         longDuration  `default:"30d" help:"How long history, events and finished deliveries are kept. 0 keeps them for ever."`
	RevisionRetention longDuration  `placeholder:"DURATION" help:"How long the earlier versions of an article are kept, from when each was replaced. Default: for ever."`
}

// AfterApply is called by the parser.
func (f *workFlags) AfterApply() error {
	switch {
	case f.PollInterval < 10*time.Millisecond || f.PollInterval > time.Hour:
		return errors.New("--poll-interval must be between 10ms and 1h")
	case f.BatchSize < 1 || f.BatchSize > 10000:
		return errors.New("--batch-size must be between 1 and 10000")
	case f.Workers < 1 || f.Workers > 64:
		return errors.New("--workers must be between 1 and 64")
	case f.MaxConnections != nil && (*f.MaxConnections < 1 || *f.MaxConnections > 10000):
		return errors.New("--max-connections must be between 1 and 10000")
	case f.MaxAttempts < 1 || f.MaxAttempts > 1000000:
		return errors.New("--max-attempts must be between 1 and 1000000")
	case f.RetryBackoff < 10*time.Millisecond || f.RetryBackoff > 24*time.Hour:
		return errors.New("--retry-backoff must be between 10ms and 24h")
	}
	if f.DirectDatabaseURL != "" {
		direct, err := pg.Open(f.DirectDatabaseURL)
		if err != nil {
			return fmt.Errorf("--direct-database-url: %w", err)
		}
		_ = direct.Close() // it has not connected
	}
	if f.ID == "" {
		var err error
		if f.ID, err = os.Hostname(); err != nil {
			return fmt.Errorf("set --id, as the host name is unknown: %w", err)
		}
	}
	return nil
}

// environment is what every task is made with.
type environment struct {
	db     *pg.DB // not connected yet: its Zone is right only once passes begin
	pools  pools
	log    *slog.Logger
	poller string
	retry  engine.RetryPolicy

	schedules *schedule.Group
}

func (f *workFlags) newEnvironment(db *pg.DB, pools pools, log *slog.Logger) environment {
	env := environment{db: db, pools: pools, log: log, poller: f.ID, retry: engine.RetryPolicy{MaxAttempts: f.MaxAttempts, Backoff: f.RetryBackoff}}
	env.schedules = schedule.NewGroup(db, env.poller, env.retry)
	env.schedules.RunOn(pools.schedules)
	env.schedules.RunDirectlyOn(f.DirectDatabaseURL)
	return env
}

// work is all the tasks of one process.
type work struct {
	env      environment
	demand   demand
	tasks    []engine.Task
	punctual engine.Task // only a standing poller waits for articles to fall due
	config   config
	clock    *engine.ClockWatch

	watch  *schema.Watch // set by adapt
	roster *roster       // set by register
}

// newWork reads the configuration. It connects to nothing, so a mistake in it is reported at once.
func (f *workFlags) newWork(db *pg.DB, log *slog.Logger) (*work, error) {
	cfg, err := f.load()
	if err != nil {
		return nil, err
	}
	env := f.newEnvironment(db, newPools(db), log)
	configured, err := cfg.tasks(env)
	if err != nil {
		return nil, err
	}
	publisher := publish.New(env.pools.publish, publish.Config{
		Poller: f.ID, PollInterval: f.PollInterval, BatchSize: f.BatchSize, Workers: f.Workers, MaxAge: time.Duration(f.MaxAge), Retry: env.retry,
	})
	w := &work{
		env: env, clock: engine.NewClockWatch(db, log), punctual: publisher.Punctual(), config: cfg,
		demand: demand{limit: f.MaxConnections, workers: f.Workers, directURL: f.DirectDatabaseURL != ""}.with(cfg),
		tasks: append([]engine.Task{
			publisher.Sweep(), publisher.Retries(), publish.NewTakedowns(env.pools.takedown, env.poller, env.retry),
			publish.NewReleases(env.pools.publish, publish.ReleaseConfig{Poller: f.ID, MaxAge: time.Duration(f.MaxAge), Retry: env.retry}),
		}, configured...),
	}
	if f.Retention > 0 || f.RevisionRetention > 0 {
		w.tasks = append(w.tasks, ops.NewPruner(db, log, time.Duration(f.Retention)).WithRevisions(time.Duration(f.RevisionRetention)))
	}
	return w, nil
}

// adapt suits the work and its connections to a database that has been verified, and reads its preconditions.
func (w *work) adapt(ctx context.Context) error {
	installation, err := schema.Read(ctx, w.env.db)
	if err != nil {
		return err
	}
	w.demand.articles = installation.HasArticles()
	shares, err := w.demand.divide()
	if err != nil {
		return err
	}
	w.env.pools.resize(shares)
	if !installation.HasArticles() {
		w.tasks = slices.DeleteFunc(w.tasks, func(task engine.Task) bool {
			part := engine.Family(task.Info().Kind)
			return part == engine.Publish || part == engine.Takedown || part == engine.Release
		})
	}
	watch := schema.NewWatch(w.env.db.DB, w.env.log, installation.Settings, w.kinds(), w.config.Sinks.articleSinks())
	if err := watch.Refresh(ctx); err != nil {
		return err
	}
	w.watch = watch
	return nil
}

func (w *work) kinds() []string { return kindsOf(w.tasks) }

// kindsOf lists each kind once, in the order of the tasks.
func kindsOf(tasks []engine.Task) []string {
	var kinds []string
	for _, task := range tasks {
		kinds = append(kinds, task.Info().Kind)
	}
	return slices.Compact(kinds)
}

// register makes the roster. A task whose own fault keeps it from registering stops no other.
func (w *work) register(ctx context.Context, who engine.Identity) (engine.Reconciled, error) {
	if err := w.env.pools.shared.CheckCommits(ctx); err != nil {
		return engine.Reconciled{}, err
	}
	if w.roster == nil {
		w.roster = &roster{db: w.env.db, log: w.env.log, who: who}
		w.roster.load(w.tasks, w.config.readAt)
	}
	out, err := w.roster.update(ctx, func(kind string) bool { return len(w.watch.Own(kind)) > 0 })
	if err != nil {
		return out, errors.Join(w.watch.Shared().OfKind(), err)
	}
	return out, nil
}

func (w *work) close() { closeTasks(w.tasks) }

// closeTasks hangs up on destinations. The tasks have ended, so a failure to is of no consequence.
func closeTasks(tasks []engine.Task) {
	for _, task := range tasks {
		if c, ok := task.(io.Closer); ok {
			_ = c.Close()
		}
	}
}

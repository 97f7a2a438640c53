package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
	"github.com/presstime/presstime/pkg/prune"
	"github.com/presstime/presstime/pkg/publish"
)

// workFlags are the settings of the commands that do jobs.
type workFlags struct {
	configFlag

	ID           string        `placeholder:"NAME" help:"This replica's name in the views. Default: the host name."`
	PollInterval time.Duration `default:"250ms" help:"How often to look for newly approved articles. Scheduled ones do not wait for it."`
	BatchSize    int           `default:"2000" help:"Articles in one statement."`
	Workers      int           `default:"2" help:"Statements at once while there is a backlog of articles."`
	MaxAttempts  int           `default:"8" help:"Attempts after which a failing job is parked."`
	RetryBackoff time.Duration `default:"1s" help:"The wait after a job's first failure. It doubles, up to five minutes."`
	MaxAge       longDuration  `placeholder:"DURATION" help:"Park articles that are overdue by more than this, say 48h or 7d, until they are retried. Default: no limit."`
	Retention    longDuration  `default:"30d" help:"How long history, events and finished deliveries are kept. 0 keeps them for ever."`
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
	case f.MaxAttempts < 1 || f.MaxAttempts > 1000000:
		return errors.New("--max-attempts must be between 1 and 1000000")
	case f.RetryBackoff < 10*time.Millisecond || f.RetryBackoff > 24*time.Hour:
		return errors.New("--retry-backoff must be between 10ms and 24h")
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
	db     *database.DB // not connected yet: its Zone is right only once passes begin
	log    *slog.Logger
	poller string
	retry  jobs.Policy
}

// work is all the tasks of one process.
type work struct {
	tasks    []poll.Task
	punctual poll.Task // only a standing poller waits for articles to fall due
}

// newWork reads the configuration. It connects to nothing, so a mistake in it is reported at once.
func (f *workFlags) newWork(db *database.DB, log *slog.Logger) (*work, error) {
	cfg, err := f.load()
	if err != nil {
		return nil, err
	}
	env := environment{db: db, log: log, poller: f.ID, retry: jobs.Policy{MaxAttempts: f.MaxAttempts, Backoff: f.RetryBackoff}}
	publisher := publish.New(db, publish.Config{
		Poller: f.ID, PollInterval: f.PollInterval, BatchSize: f.BatchSize, Workers: f.Workers, MaxAge: time.Duration(f.MaxAge), Retry: env.retry,
	})
	w := &work{tasks: []poll.Task{publisher.Sweep(), publisher.Retries()}, punctual: publisher.Punctual()}
	for _, family := range []func(environment) ([]poll.Task, error){cfg.ruleTasks, cfg.sinkTasks} {
		tasks, err := family(env)
		if err != nil {
			return nil, err
		}
		w.tasks = append(w.tasks, tasks...)
	}
	if f.Retention > 0 {
		w.tasks = append(w.tasks, prune.New(db, log, time.Duration(f.Retention)))
	}
	return w, nil
}

// registrar is a task that has to be known in the database before any task works.
type registrar interface {
	Register(ctx context.Context) error
}

func (w *work) register(ctx context.Context) error {
	for _, task := range w.tasks {
		if r, ok := task.(registrar); ok {
			if err := r.Register(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// close hangs up on destinations. The process is ending, so a failure to is of no consequence.
func (w *work) close() {
	for _, task := range w.tasks {
		if c, ok := task.(io.Closer); ok {
			_ = c.Close()
		}
	}
}

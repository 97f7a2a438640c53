package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
	"github.com/presstime/presstime/pkg/program"
)

type onceCommand struct {
	workFlags

	DryRun bool `help:"Only say what would be done."`
}

func (c *onceCommand) Run(ctx context.Context, flags *program.Flags) error {
	log := flags.Logger().With("poller", c.ID)
	tally := newProgress(os.Stdout, term.IsTerminal(int(os.Stdout.Fd())))
	loopLog := log
	if tally.live {
		loopLog = slog.New(slog.DiscardHandler) // the progress line and the summary say it all
	}
	return flags.WithDatabase(ctx, func(db *database.DB) error {
		work, err := c.newWork(db, log)
		if err != nil {
			return err
		}
		defer work.close()
		preparing, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		if err := work.adapt(preparing); err != nil {
			return err
		}
		if c.DryRun {
			return work.preview(ctx)
		}
		tasks, err := work.register(preparing)
		if err != nil {
			return err
		}
		err = poll.New(db, loopLog, tally.observe, work.watch.Guard(tasks)...).Drain(ctx)
		tally.summary()
		if ctx.Err() != nil {
			return errors.New("interrupted; what was done is committed, and the rest is still due")
		}
		if err != nil {
			return err
		}
		reading, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		status, err := jobs.ReadStatus(reading, db)
		if err == nil {
			tally.conclude(status)
		}
		return err
	})
}

// previewer is a task that can say what it would do.
type previewer interface {
	Preview(ctx context.Context) (string, error)
}

func (w *work) preview(ctx context.Context) error {
	var errs []error
	for _, kind := range w.kinds() {
		if err := w.watch.Of(kind).OfKind(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", kind, err))
		}
	}
	for _, task := range w.tasks {
		if p, ok := task.(previewer); ok && !w.watch.Of(task.Info().Kind).Stop() {
			if text, err := p.Preview(ctx); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", task.Info().Kind, err))
			} else {
				fmt.Printf("%s: %s\n", task.Info().Kind, text)
			}
		}
	}
	fmt.Println("This was a dry run: nothing has changed.")
	return errors.Join(errs...)
}

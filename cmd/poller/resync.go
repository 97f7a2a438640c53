package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/presstime/presstime/internal/schema"
	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/poll"
	"github.com/presstime/presstime/pkg/program"
)

type resyncCommand struct {
	configFlag

	ID   string `default:"resync" placeholder:"NAME" help:"The name that history shows for this work."`
	Sink string `arg:"" help:"The name of a pages or search sink."`
}

func (c *resyncCommand) Run(ctx context.Context, flags *program.Flags) error {
	cfg, err := c.load()
	if err != nil {
		return err
	}
	name := strings.TrimPrefix(c.Sink, "deliver:")
	if _, ok := cfg.Sinks.Sinks[name]; !ok {
		if len(cfg.Sinks.Sinks) == 0 {
			return errors.New("no sink is configured: name a file that has one with --config")
		}
		return fmt.Errorf("%s has no sink %q; it has: %s", c.Config, name, strings.Join(cfg.Sinks.names(), ", "))
	}
	return flags.WithDatabase(ctx, func(db *database.DB) error {
		if installation, err := schema.Read(ctx, db); err != nil || !installation.HasArticles() {
			return cmp.Or(err, errors.New("this installation has nothing to rebuild a sink from, as it was migrated with --no-articles"))
		}
		outbox, err := cfg.Sinks.outbox(environment{db: db, poller: c.ID}, name)
		if err != nil {
			return cfg.locate(err)
		}
		defer func() { _ = outbox.Close() }()

		live := term.IsTerminal(int(os.Stdout.Fd()))
		var done, refused int
		err = outbox.Resync(ctx, func(batch poll.Result) {
			if done, refused = done+batch.Done, refused+batch.Failed; live {
				fmt.Printf("%s: %d articles\r", name, done)
			}
		})
		fmt.Printf("%s: %d articles brought up to date.\n", name, done)
		switch {
		case ctx.Err() != nil:
			return errors.New("interrupted; run it again to rebuild the rest")
		case err != nil:
			return fmt.Errorf("resync %s did not finish: %w", name, err)
		case refused > 0:
			return fmt.Errorf("%d were refused; the view presstime.jobs has the causes", refused)
		}
		return nil
	})
}

package main

import (
	"context"
	"fmt"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
)

type kindArgument struct {
	Kind engine.Kind `arg:"" help:"publish, takedown, release, deadline:NAME, schedule:NAME or deliver:SINK."`
}

type retryCommand struct {
	kindArgument

	Keys []string `arg:"" optional:"" name:"key" sep:"none" help:"Which jobs; for publish, news ids. Default: all that are failed or retrying."`
}

func (c *retryCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		released, err := ops.Retry(ctx, db, c.Kind, c.Keys...)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %d to be tried again.\n", c.Kind, released)
		if missed := int64(len(c.Keys)) - released; missed > 0 {
			fmt.Printf("%d of the keys had no failed or retrying job.\n", missed)
		}
		return nil
	})
}

type pauseCommand struct{ kindArgument }

func (c *pauseCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		err := ops.Pause(ctx, db, c.Kind)
		if err == nil {
			fmt.Printf("%s: paused, until `poller resume %[1]s`.\n", c.Kind)
		}
		return err
	})
}

type resumeCommand struct{ kindArgument }

func (c *resumeCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		stillPaused, err := ops.Resume(ctx, db, c.Kind)
		if stillPaused != "" {
			return fmt.Errorf("one pause has ended, but the guard holds %s too: %s again", c.Kind, oneLine(stillPaused))
		} else if err == nil {
			fmt.Printf("%s: resumed.\n", c.Kind)
		}
		return err
	})
}

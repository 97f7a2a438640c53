package main

import (
	"context"
	"fmt"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/program"
)

type kindArgument struct {
	Kind string `arg:"" help:"publish, takedown, deadline:NAME, schedule:NAME or deliver:SINK."`
}

type retryCommand struct {
	kindArgument

	Keys []string `arg:"" optional:"" name:"key" sep:"none" help:"Which jobs; for publish, news ids. Default: all that are failed or retrying."`
}

func (c *retryCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *database.DB) error {
		released, err := jobs.Retry(ctx, db, c.Kind, c.Keys...)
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
	return c.apply(ctx, flags, jobs.Pause, "paused, until `poller resume "+c.Kind+"`")
}

type resumeCommand struct{ kindArgument }

func (c *resumeCommand) Run(ctx context.Context, flags *program.Flags) error {
	return c.apply(ctx, flags, jobs.Resume, "resumed")
}

// apply does an action to the kind, and says so.
func (a kindArgument) apply(ctx context.Context, flags *program.Flags, action func(context.Context, *database.DB, string) error, done string) error {
	return flags.WithDatabase(ctx, func(db *database.DB) error {
		if err := action(ctx, db, a.Kind); err != nil {
			return err
		}
		fmt.Printf("%s: %s.\n", a.Kind, done)
		return nil
	})
}

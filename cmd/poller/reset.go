package main

import (
	"context"
	"fmt"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
)

type resetCommand struct {
	Kind engine.Kind `arg:"" help:"schedule:NAME, or deadline:NAME of a rule that notifies."`
}

func (c *resetCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		wasAhead, err := ops.Reset(ctx, db, c.Kind)
		if err == nil && wasAhead {
			fmt.Printf("%s: goes on from now.\n", c.Kind)
		} else if err == nil {
			fmt.Printf("%s: not ahead of the database's clock, so nothing was changed.\n", c.Kind)
		}
		return err
	})
}

package main

import (
	"context"
	"fmt"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
	"github.com/presstime/presstime/pkg/worker"
)

type forgetCommand struct {
	configFlag

	Force bool        `help:"Also drop a pages or search sink that still has copies of articles. No takedown will reach those."`
	Kind  engine.Kind `arg:"" help:"deadline:NAME, schedule:NAME or deliver:SINK."`
}

func (c *forgetCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		w, err := worker.New(db, flags.Logger(), worker.Options{ConfigFile: c.Config})
		if err != nil {
			return err
		}
		defer w.Close()
		if w.Configures(c.Kind) { // a slip of the hand is not to drop the backlog of something in use
			return fmt.Errorf("%s is still in %s: remove it there and reload or restart the pollers first", c.Kind, c.Config)
		}
		dropped, hadCopies, err := ops.Forget(ctx, db, c.Kind, c.Force)
		if err != nil {
			return err
		}
		if dropped > 0 {
			fmt.Printf("%s: forgotten; undelivered events dropped: %d.\n", c.Kind, dropped)
		} else {
			fmt.Printf("%s: forgotten.\n", c.Kind)
		}
		if c.Force && hadCopies {
			fmt.Println(schema.Warning + "Its pages or documents stay where they are, and no takedown will reach them or say so. Remove them yourself.")
		}
		return nil
	})
}

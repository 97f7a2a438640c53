package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

type forgetCommand struct {
	configFlag

	Force bool   `help:"Also drop a pages or search sink that still has copies of articles. No takedown will reach those."`
	Kind  string `arg:"" help:"deadline:NAME, schedule:NAME or deliver:SINK."`
}

func (c *forgetCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		if err := c.refuseConfigured(db, flags); err != nil {
			return err
		}
		var copies int64
		if err := db.GetContext(ctx, &copies, `SELECT count(*) FROM presstime.copy WHERE kind = $1`, c.Kind); err != nil {
			return fmt.Errorf("forget %s: %w", c.Kind, err)
		}
		dropped, err := pg.GetOnce[int64](ctx, db.DB, `SELECT presstime.forget($1, $2)`, c.Kind, c.Force)
		if err != nil {
			if refusal := pq.As(err, "P0002", "22023", "55006"); refusal != nil {
				return errors.New(refusal.Message)
			}
			return fmt.Errorf("forget %s: %w", c.Kind, err)
		}
		if dropped > 0 {
			fmt.Printf("%s: forgotten; undelivered events dropped: %d.\n", c.Kind, dropped)
		} else {
			fmt.Printf("%s: forgotten.\n", c.Kind)
		}
		if c.Force && copies > 0 {
			fmt.Println(schema.Warning + "Its pages or documents stay where they are, and no takedown will reach them or say so. Remove them yourself.")
		}
		return nil
	})
}

// refuseConfigured keeps a slip of the hand from dropping the backlog of something in use.
func (c *forgetCommand) refuseConfigured(db *pg.DB, flags *program.Flags) error {
	work, err := (&workFlags{configFlag: c.configFlag}).newWork(db, flags.Logger())
	if err != nil {
		return err
	}
	defer work.close()
	for _, task := range work.tasks {
		if _, inFile := task.(configured); inFile && task.Info().Kind == c.Kind {
			return fmt.Errorf("%s is still in %s: remove it there and reload or restart the pollers first", c.Kind, c.Config)
		}
	}
	return nil
}

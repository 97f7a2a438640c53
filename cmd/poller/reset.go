package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lib/pq"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schedule"
)

type resetCommand struct {
	Kind string `arg:"" help:"schedule:NAME, or deadline:NAME of a rule that notifies."`
}

// Run changes nothing of a kind that is not ahead, so it is safe to repeat.
func (c *resetCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		var ahead bool
		err := db.GetContext(ctx, &ahead, `SELECT EXISTS (SELECT FROM presstime.clock_faults WHERE kind = $1) FROM presstime.require_kind($1)`, c.Kind)
		if unknown := pq.As(err, "P0002"); unknown != nil {
			return errors.New(unknown.Message)
		}
		switch {
		case err != nil:
		case !ahead:
			fmt.Printf("%s: not ahead of the database's clock, so nothing was changed.\n", c.Kind)
			return nil
		case engine.FamilyOf(c.Kind) == engine.Schedule:
			err = resetSchedule(ctx, db, strings.TrimPrefix(c.Kind, "schedule:"))
		default:
			_, err = db.ExecContext(ctx, `UPDATE presstime.deadline SET notified_until = now() WHERE kind = $1 AND notified_until > now()`, c.Kind)
		}
		if err != nil {
			return fmt.Errorf("reset %s: %w", c.Kind, err)
		}
		fmt.Printf("%s: goes on from now.\n", c.Kind)
		return nil
	})
}

func resetSchedule(ctx context.Context, db *pg.DB, name string) error {
	stored, err := schedule.ReadStored(ctx, db, name)
	if err != nil {
		return err
	}
	return stored.Reset(ctx)
}

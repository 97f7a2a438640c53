package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/program"
)

type migrateCommand struct{}

func (migrateCommand) Run(ctx context.Context, flags *program.Flags) error {
	db, err := database.Open(flags.DatabaseURL)
	if err != nil {
		return err
	}
	if err = database.Migrate(ctx, db, flags.Timezone, flags.Logger()); err == nil {
		fmt.Printf("The schema is up to date. Times without a zone are read in %s.\n", db.Zone)
	}
	return errors.Join(err, db.Close())
}

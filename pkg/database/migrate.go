package database

import (
	"context"
	"log/slog"

	"github.com/presstime/presstime/internal/dberror"
	"github.com/presstime/presstime/internal/schema"
)

// Migrate creates or upgrades the schema, and stores zone unless that is empty. It adopts nothing
// if Inspect objects, and never changes a row of a business table. Any number of calls may run at
// once, beside working pollers. It tells log of each step that can take long.
func Migrate(ctx context.Context, db *DB, zone string, log *slog.Logger) error {
	if zone != "" {
		if _, err := LoadZone(zone); err != nil {
			return err
		}
	}
	outcome, err := schema.Migrate(ctx, db.DB, schema.Request{Zone: zone}, log)
	if err != nil {
		return err
	}
	for _, warning := range outcome.Warnings {
		log.Warn(warning)
	}
	return db.Verify(ctx, zone)
}

// Inspect says, in notes, what a first Migrate would do with the business tables. If they cannot be
// used, the error names every cause, and all of it but the first line is SQL that mends them.
func Inspect(ctx context.Context, db *DB, zone string) (notes []string, err error) {
	plan, err := schema.NewPlan(ctx, db.DB, schema.Request{Zone: zone})
	if err != nil {
		return nil, err
	}
	notes, problems, err := plan.Inspect(ctx, db.DB)
	if err != nil || len(problems) == 0 {
		return notes, err
	}
	return nil, dberror.Refuse(problems)
}

package schema

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

//go:embed dependents.sql
var dependentsSQL string

// foreignDependents names what is the application's, and would go if the schema presstime did.
// recorded are definitions that an earlier release installed.
func foreignDependents(ctx context.Context, db sqlx.QueryerContext, recorded ...string) ([]string, error) {
	ours := pq.StringArray(slices.Concat(ownTables(), everyDefinition(), version11Definitions, recorded))
	var found []string
	if err := sqlx.SelectContext(ctx, db, &found, dependentsSQL, ours); err != nil {
		return nil, fmt.Errorf("look for what depends on the schema presstime: %w", err)
	}
	return found, nil
}

// Removal is what Uninstall would remove.
type Removal struct {
	Schema   bool
	Triggers []string // on business tables
	Indexes  []AddedIndex

	// What would be lost with the schema, and who is still using it.
	Deliveries, Takedowns, Releases, Revisions, Pollers int64
}

// PlanRemoval changes nothing. It refuses to plan the removal of anything that is not Presstime's.
func PlanRemoval(ctx context.Context, db *sqlx.DB) (r Removal, err error) {
	in, err := readAnyVersion(ctx, db)
	if err != nil {
		return r, fmt.Errorf("look for an installation: %w", err)
	}
	if in.Newer() {
		return r, fmt.Errorf("%w: its schema is at version %d, newer than this program's; use the newer `poller uninstall`", pg.ErrSetup, in.Version)
	}
	if err := refuseDependents(ctx, db); err != nil {
		return r, err
	}
	if err := db.GetContext(ctx, &r.Schema, `SELECT to_regnamespace('presstime') IS NOT NULL`); err != nil {
		return r, err
	}
	if err := db.SelectContext(ctx, &r.Triggers, `
		SELECT format('%I on %s.%I', t.tgname, c.relnamespace::regnamespace, c.relname)
		FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_class c ON c.oid = t.tgrelid
		WHERE p.pronamespace = to_regnamespace('presstime') AND c.relnamespace <> p.pronamespace ORDER BY 1`); err != nil {
		return r, fmt.Errorf("list the triggers: %w", err)
	}
	if in.Version >= baselineVersion {
		if err := db.GetContext(ctx, &r, `
			SELECT (SELECT count(*) FROM presstime.delivery) AS deliveries, (SELECT count(*) FROM presstime.takedown) AS takedowns,
			       (SELECT count(*) FROM presstime.heartbeat WHERE last_seen BETWEEN now() - interval '3 seconds' AND now() + interval '3 seconds') AS pollers`); err != nil {
			return r, fmt.Errorf("count the work not yet done: %w", err)
		}
	}
	if in.Version >= releasesVersion {
		if err := db.GetContext(ctx, &r, `
			SELECT (SELECT count(*) FROM presstime.release WHERE state = 'open') AS releases, (SELECT count(*) FROM presstime.revision) AS revisions`); err != nil {
			return r, fmt.Errorf("count the releases and revisions: %w", err)
		}
	}
	r.Indexes, err = addedIndexes(ctx, db)
	return r, err
}

func refuseDependents(ctx context.Context, db sqlx.QueryerContext) error {
	var hasRecord bool
	if err := sqlx.GetContext(ctx, db, &hasRecord, `SELECT to_regclass('presstime.definition') IS NOT NULL`); err != nil {
		return err
	}
	var recorded []string
	if hasRecord {
		if err := sqlx.SelectContext(ctx, db, &recorded, `SELECT name FROM presstime.definition`); err != nil {
			return err
		}
	}
	found, err := foreignDependents(ctx, db, recorded...)
	if err != nil || len(found) == 0 {
		return err
	}
	return fmt.Errorf("nothing was removed, as the schema presstime would take along what is not Presstime's; drop or move these first:\n  %s", strings.Join(found, "\n  "))
}

// Uninstall removes the schema, the triggers and the indexes. If it is interrupted, another call does the rest.
func Uninstall(ctx context.Context, db *sqlx.DB, log *slog.Logger) error {
	if err := retryLocked(ctx, log, func() error {
		return transact(ctx, db, func(tx *sqlx.Tx) error {
			if err := refuseDependents(ctx, tx); err != nil {
				return err
			}
			_, err := tx.ExecContext(ctx, `DROP SCHEMA IF EXISTS presstime CASCADE`)
			return err
		})
	}); err != nil {
		return fmt.Errorf("drop the schema presstime: %w", err)
	}
	return dropAddedIndexes(ctx, db)
}

func dropAddedIndexes(ctx context.Context, db *sqlx.DB) error {
	indexes, err := addedIndexes(ctx, db)
	if err != nil {
		return err
	}
	for _, index := range slices.DeleteFunc(indexes, func(i AddedIndex) bool { return i.InUse }) {
		if err := dropIndex(ctx, db, index.Name); err != nil {
			return err
		}
	}
	return nil
}

package schema

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/internal/dberror"
	"github.com/presstime/presstime/internal/leadnews"
	presstimesql "github.com/presstime/presstime/sql"
)

//go:embed strangers.sql
var strangersSQL string

var ownObject = regexp.MustCompile(`(?m)^CREATE (TABLE|TYPE|SEQUENCE) (?:IF NOT EXISTS )?presstime\.(\w+)`)

// strangers names what is the application's, and would go if the schema presstime did.
func strangers(ctx context.Context, db sqlx.QueryerContext) ([]string, error) {
	ours := append(pq.StringArray{"table schema_version", "table migration_lease"}, everyDefinition()...)
	sql := bookkeepingSQL
	for _, file := range migrationFiles() {
		sql += string(must(fs.ReadFile(presstimesql.Migrations, file)))
	}
	for _, match := range ownObject.FindAllStringSubmatch(sql, -1) {
		ours = append(ours, strings.ToLower(match[1])+" "+match[2])
	}
	var found []string
	if err := sqlx.SelectContext(ctx, db, &found, strangersSQL, ours); err != nil {
		return nil, fmt.Errorf("look for what depends on the schema presstime: %w", err)
	}
	return found, nil
}

// Removal is what Uninstall would remove.
type Removal struct {
	Schema   bool
	Triggers []string // on business tables
	Indexes  []leadnews.AddedIndex

	// What would be lost with the schema, and who is still using it.
	Deliveries, Takedowns, Pollers int64
}

// PlanRemoval changes nothing. It refuses to plan the removal of anything that is not Presstime's.
func PlanRemoval(ctx context.Context, db *sqlx.DB) (r Removal, err error) {
	in, err := find(ctx, db)
	if err != nil {
		return r, fmt.Errorf("look for an installation: %w", err)
	}
	if in.Newer() {
		return r, fmt.Errorf("%w: its schema is at version %d, newer than this program's; use the newer `poller uninstall`", dberror.ErrSetup, in.Version)
	}
	if err := refuseStrangers(ctx, db); err != nil {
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
			       (SELECT count(*) FROM presstime.heartbeat WHERE last_seen > now() - interval '3 seconds') AS pollers`); err != nil {
			return r, fmt.Errorf("count the work not yet done: %w", err)
		}
	}
	r.Indexes, err = leadnews.AddedIndexes(ctx, db)
	return r, err
}

func refuseStrangers(ctx context.Context, db sqlx.QueryerContext) error {
	found, err := strangers(ctx, db)
	if err != nil || len(found) == 0 {
		return err
	}
	return fmt.Errorf("nothing was removed, as the schema presstime would take along what is not Presstime's; drop or move these first:\n  %s", strings.Join(found, "\n  "))
}

// Uninstall removes the schema, the triggers and the indexes. If it is interrupted, another call does the rest.
func Uninstall(ctx context.Context, db *sqlx.DB, log *slog.Logger) error {
	if err := retryLocked(ctx, log, func() error {
		return transact(ctx, db, func(tx *sqlx.Tx) error {
			if err := refuseStrangers(ctx, tx); err != nil {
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
	indexes, err := leadnews.AddedIndexes(ctx, db)
	if err != nil {
		return err
	}
	for _, index := range slices.DeleteFunc(indexes, func(i leadnews.AddedIndex) bool { return i.InUse }) {
		if err := leadnews.DropIndex(ctx, db, index.Name); err != nil {
			return err
		}
	}
	return nil
}

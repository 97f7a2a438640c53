package schema

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

// index is one that Presstime needs on a business table.
type index struct {
	table, purpose, definition string
	unique                     bool
}

func (i index) name() string { return i.table + "_presstime_" + i.purpose }

var indexes = []index{
	// The publishing queue. A NULL publish_time is due at once, so it sorts first.
	{table: "wm_news", purpose: "due", definition: "(coalesce(publish_time, '-infinity'), id) INCLUDE (publish_time) WHERE status IN (4, 8)"},
	{table: "wm_news", purpose: "down", definition: "(article_id) WHERE enable = 0"},
	{table: "wm_news", purpose: "article", definition: "(article_id) WHERE article_id IS NOT NULL"},
	{table: "ap_author", purpose: "user", definition: "(wm_user_id, id)"},
	// The API's news by status, but for the published, which the primary key serves. The coalesce also
	// keeps the planner from taking this for the publishing queue when its statistics are stale.
	{table: "wm_news", purpose: "open", definition: "(coalesce(status, 0), id) WHERE coalesce(status, 0) <> 9"},
	// A channel's feed. The feed of all channels merges these, which saves a second index.
	{table: "ap_article", purpose: "feed", definition: "(coalesce(channel_id, 0), coalesce(publish_time, '-infinity'), id)"},
}

func keyIndex(table, key string) index {
	return index{table: table, purpose: key + "_key", definition: "(" + key + ")", unique: true}
}

// lacks lists the indexes that are absent, or that an interrupted build left invalid. A unique key
// that the table has under any name serves.
func (t *table) lacks(want shape) []index {
	var lacking []index
	for _, key := range want.keys {
		if !t.column(key).IsKey {
			lacking = append(lacking, keyIndex(want.name, key))
		}
	}
	for _, i := range indexes {
		if i.table == want.name && !slices.Contains(t.Indexes, i.name()) {
			lacking = append(lacking, i)
		}
	}
	return lacking
}

// ready reports whether the layout has all of its tables and indexes.
func (c catalog) ready(layout Layout) bool {
	return !slices.ContainsFunc(layout.shapes(), func(want shape) bool {
		t, ok := c.usable(want.name)
		return !ok || len(t.lacks(want)) > 0
	})
}

// missingIndexes names those that buildIndexes would build.
func (c catalog) missingIndexes(layout Layout) []string {
	var names []string
	for _, want := range layout.shapes() {
		if t, ok := c.usable(want.name); ok {
			for _, i := range t.lacks(want) {
				names = append(names, t.Schema+"."+i.name())
			}
		}
	}
	return names
}

// buildIndexes blocks no writer, and so cannot run in a transaction. The caller holds the migration
// lease: an index that someone else is building looks just like one that was left invalid.
func (c catalog) buildIndexes(ctx context.Context, db *sqlx.DB, layout Layout, log *slog.Logger) error {
	for _, want := range layout.shapes() {
		t, ok := c.usable(want.name)
		if !ok {
			return fmt.Errorf("%w: the search path does not find the table %s", pg.ErrSetup, want.name)
		}
		for _, i := range t.lacks(want) {
			if err := build(ctx, db, t, i, log); err != nil {
				return err
			}
		}
	}
	return nil
}

func build(ctx context.Context, db *sqlx.DB, t *table, i index, log *slog.Logger) error {
	name, kind := t.Schema+"."+i.name(), "INDEX"
	if i.unique {
		kind = "UNIQUE INDEX"
	}
	log.Info("building an index; this blocks no writer, but waits for open transactions", "index", name)
	if err := dropIndex(ctx, db, name); err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, fmt.Sprintf("CREATE %s CONCURRENTLY %s ON %s %s", kind, i.name(), t, i.definition)); err != nil {
		// Even an invalid index slows writers, and a unique one can refuse them. If this fails too, the next run drops it.
		_ = dropIndex(ctx, db, name)
		return fmt.Errorf("build the index %s: %w", name, err)
	}
	return nil
}

// dropIndex blocks no writer. The name is qualified and quoted.
func dropIndex(ctx context.Context, db *sqlx.DB, name string) error {
	if _, err := db.ExecContext(ctx, "DROP INDEX CONCURRENTLY IF EXISTS "+name); err != nil {
		return fmt.Errorf("drop the index %s: %w", name, err)
	}
	return nil
}

// AddedIndex is an index that Presstime has built.
type AddedIndex struct {
	Name  string `db:"name"`
	InUse bool   `db:"in_use"` // a constraint or logical replication has come to rely on it
}

// addedIndexes finds those of every layout, in every schema.
func addedIndexes(ctx context.Context, db *sqlx.DB) ([]AddedIndex, error) {
	var names pq.StringArray
	for _, i := range indexes {
		names = append(names, i.name())
	}
	for _, table := range everyTable() {
		names = append(names, keyIndex(table, "id").name(), keyIndex(table, "article_id").name())
	}
	var found []AddedIndex
	if err := db.SelectContext(ctx, &found, `
		SELECT format('%I.%I', s.nspname, c.relname) AS name,
		       i.indisreplident OR EXISTS (SELECT FROM pg_constraint WHERE conindid = c.oid) AS in_use
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_namespace s ON s.oid = c.relnamespace
		WHERE c.relname = ANY ($1::text[]) ORDER BY 1`, names); err != nil {
		return nil, fmt.Errorf("list the indexes on the business tables: %w", err)
	}
	return found, nil
}

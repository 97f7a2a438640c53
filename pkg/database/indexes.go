package database

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/lib/pq"
)

// businessIndex is an index that Presstime needs on a business table. on starts with the table's name.
type businessIndex struct{ name, on string }

var businessIndexes = append([]businessIndex{
	// The publishing queue. A NULL publish_time is due at once, so it sorts first.
	{"wm_news_presstime_due", "wm_news (coalesce(publish_time, '-infinity'), id) INCLUDE (publish_time) WHERE status IN (4, 8)"},
	{"wm_news_presstime_article", "wm_news (article_id) WHERE article_id IS NOT NULL"},
	{"ap_author_presstime_user", "ap_author (wm_user_id, id)"},
}, apiIndexes...)

// indexWork is an index that is absent, or that an interrupted build left invalid.
type indexWork struct{ name, drop, create string }

// missingIndexes lists the work to do. A unique key that the table has under any name is not built again.
func missingIndexes(ctx context.Context, db *DB) ([]indexWork, error) {
	tables, err := readCatalog(ctx, db)
	if err != nil {
		return nil, err
	}
	var names pq.StringArray
	for _, index := range businessIndexes {
		names = append(names, index.name)
	}
	var valid []string
	if err := db.SelectContext(ctx, &valid, `
		SELECT format('%I.%I', s.nspname, c.relname)
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_namespace s ON s.oid = c.relnamespace
		WHERE i.indisvalid AND c.relname = ANY ($1::text[])`, names); err != nil {
		return nil, fmt.Errorf("list the indexes: %w", err)
	}

	var work []indexWork
	for _, want := range shapes {
		t, ok := tables.usable(want.name)
		if !ok {
			return nil, fmt.Errorf("%w: the search path does not find the table %s; `poller check` says more", errSetup, want.name)
		}
		add := func(kind string, index businessIndex) {
			name := t.Schema + "." + index.name
			work = append(work, indexWork{
				name:   name,
				drop:   "DROP INDEX CONCURRENTLY IF EXISTS " + name,
				create: fmt.Sprintf("CREATE %s CONCURRENTLY %s ON %s.%s", kind, index.name, t.Schema, index.on),
			})
		}
		for _, key := range want.keys {
			if !t.column(key).IsKey {
				add("UNIQUE INDEX", businessIndex{want.name + "_presstime_" + key + "_key", want.name + " (" + key + ")"})
			}
		}
		for _, index := range businessIndexes {
			if strings.HasPrefix(index.on, want.name+" ") && !slices.Contains(valid, t.Schema+"."+index.name) {
				add("INDEX", index)
			}
		}
	}
	return work, nil
}

// buildIndexes blocks no writer, and so cannot run in a transaction. The caller holds the lease:
// an index that someone else is building looks just like one that was left invalid.
func buildIndexes(ctx context.Context, db *DB, log *slog.Logger) error {
	work, err := missingIndexes(ctx, db)
	if err != nil {
		return err
	}
	for _, index := range work {
		log.Info("building an index; this blocks no writer, but waits for open transactions", "index", index.name)
		if _, err := db.ExecContext(ctx, index.drop); err != nil {
			return fmt.Errorf("drop the invalid index %s: %w", index.name, err)
		}
		if _, err := db.ExecContext(ctx, index.create); err != nil {
			// Even an invalid index slows writers, and a unique one can refuse them. If this fails too, the next run drops it.
			_, _ = db.ExecContext(ctx, index.drop)
			return fmt.Errorf("build the index %s: %w", index.name, err)
		}
	}
	return nil
}

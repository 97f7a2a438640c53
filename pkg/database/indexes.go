package database

import (
	"context"
	"database/sql"
	"fmt"
)

// businessIndex is an index that Presstime needs on a business table.
type businessIndex struct{ name, on string }

var businessIndexes = []businessIndex{
	// The publishing queue. A NULL publish_time is due at once, so it sorts first.
	{"wm_news_presstime_due", "wm_news (coalesce(publish_time, '-infinity'), id) INCLUDE (publish_time) WHERE status IN (4, 8)"},
	{"wm_news_presstime_article", "wm_news (article_id) WHERE article_id IS NOT NULL"},
	{"ap_author_presstime_user", "ap_author (wm_user_id, id)"},
}

// buildIndexes is migration 2. It blocks no writer, and so cannot run in a transaction; an index
// that an interrupted run left invalid is built again.
func buildIndexes(ctx context.Context, db *sql.DB) error {
	for _, index := range businessIndexes {
		for _, statement := range []string{
			"DROP INDEX CONCURRENTLY IF EXISTS " + index.name,
			"CREATE INDEX CONCURRENTLY " + index.name + " ON " + index.on,
		} {
			if _, err := db.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("build the index %s: %w", index.name, err)
			}
		}
	}
	return nil
}

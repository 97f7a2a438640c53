package schema

import (
	"context"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// MissedTakedowns warns of articles that were taken down to no effect, as before the trigger was
// installed or while it was away.
func MissedTakedowns(ctx context.Context, db *sqlx.DB) ([]string, error) {
	var ids pq.StringArray
	if err := db.GetContext(ctx, &ids, `
		SELECT ARRAY(SELECT n.id FROM wm_news n JOIN ap_article a ON a.id = n.article_id JOIN ap_article_config c ON c.article_id = a.id
		             WHERE n.enable = 0 AND coalesce(c.is_down, 0) = 0 ORDER BY n.id)`); err != nil {
		return nil, fmt.Errorf("look for takedowns that the trigger missed: %w", err)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	return []string{fmt.Sprintf("News with enable 0 whose article is still up: %d. Presstime shows them nowhere, but readers that go by is_down do. This takes them down:\n"+
		"UPDATE wm_news SET enable = 0 WHERE id IN (%s);", len(ids), strings.Join(ids, ", "))}, nil
}

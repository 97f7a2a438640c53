package schema

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

//go:embed inherited.sql
var inheritedSQL string

// InheritedGrants warns of other roles that have tables or functions of Presstime's making by the
// database's default privileges. Some hosts serve the schema public over HTTP, as such a role.
func InheritedGrants(ctx context.Context, db *sqlx.DB) ([]string, error) {
	var found []struct{ Type, Names, Roles string }
	if err := db.SelectContext(ctx, &found, inheritedSQL); err != nil {
		return nil, fmt.Errorf("look for inherited grants: %w", err)
	}
	var warnings []string
	for _, f := range found {
		warnings = append(warnings, fmt.Sprintf("The %[4]ss below, which migrate created, have inherited grants to %[3]s from the database's default privileges. "+
			"If your host serves them over HTTP, anyone may be able to use them. Unless you mean those roles to have them, run:\n"+
			"REVOKE ALL ON %[1]s %[2]s FROM %[3]s;", f.Type, f.Names, f.Roles, strings.ToLower(f.Type)))
	}
	return warnings, nil
}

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

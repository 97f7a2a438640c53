package schema

import (
	"context"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// InheritedGrants warns of other roles that have tables of Presstime's making by the database's
// default privileges. Some hosts serve the schema public over HTTP, as such a role.
func InheritedGrants(ctx context.Context, db *sqlx.DB) ([]string, error) {
	var found []struct{ Tables, Roles string }
	if err := db.SelectContext(ctx, &found, `
		WITH inherited AS (
		  SELECT DISTINCT format('%s.%I', c.relnamespace::regnamespace, c.relname) AS name, c.relnamespace = 'presstime'::regnamespace AS own,
		         CASE WHEN has.grantee = 0 THEN 'PUBLIC' ELSE has.grantee::regrole::text END AS role
		  FROM pg_default_acl d
		  JOIN pg_class c ON c.relowner = d.defaclrole AND d.defaclnamespace IN (0, c.relnamespace),
		  aclexplode(d.defaclacl) gets JOIN aclexplode(c.relacl) has USING (grantee, privilege_type)
		  WHERE d.defaclobjtype = 'r' AND has.grantee <> c.relowner
		    AND (c.relnamespace = 'presstime'::regnamespace AND c.relkind IN ('r', 'v')
		         AND (has.grantee <> 0 OR c.relname NOT IN ('installation', 'definition', 'byline', 'news_channel')) -- meant for PUBLIC
		         OR c.oid IN (SELECT to_regclass(unnest(created_tables)) FROM presstime.installation))
		)
		SELECT string_agg(DISTINCT name, ', ') AS tables, string_agg(DISTINCT role, ', ') AS roles FROM inherited GROUP BY own ORDER BY own`); err != nil {
		return nil, fmt.Errorf("look for inherited grants: %w", err)
	}
	var warnings []string
	for _, f := range found {
		warnings = append(warnings, fmt.Sprintf("Tables that migrate created have inherited grants to %[2]s from the database's default privileges. "+
			"If your host serves them over HTTP, anyone may be able to read and write them. Unless you mean those roles to have them, run:\n"+
			"REVOKE ALL ON %[1]s FROM %[2]s;", f.Tables, f.Roles))
	}
	return warnings, nil
}

// MissedTakedowns warns of articles that were taken down to no effect, as before the trigger was
// installed or while it was away. It reads all of wm_news.
func MissedTakedowns(ctx context.Context, db *sqlx.DB) ([]string, error) {
	var ids pq.StringArray
	if err := db.GetContext(ctx, &ids, `
		SELECT ARRAY(SELECT n.id FROM wm_news n JOIN ap_article_config c USING (article_id)
		             WHERE n.enable = 0 AND coalesce(c.is_down, 0) = 0 ORDER BY n.id)`); err != nil {
		return nil, fmt.Errorf("look for takedowns that the trigger missed: %w", err)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	return []string{fmt.Sprintf("News with enable 0 whose article is still up: %d. This takes them down:\n"+
		"BEGIN; UPDATE wm_news SET enable = 1 WHERE id IN (%s); UPDATE wm_news SET enable = 0 WHERE id IN (%[2]s); COMMIT;",
		len(ids), strings.Join(ids, ", "))}, nil
}

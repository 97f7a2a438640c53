package schema

import (
	"context"
	"fmt"
	"slices"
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

// hideDisabled lists the articles that only their news's enable hides, and has the sinks remove any copy of one.
func (out *Outcome) hideDisabled(ctx context.Context, db *sqlx.DB) error {
	if !out.Target.HasArticles() {
		return nil
	}
	missed, err := MissedTakedowns(ctx, db)
	if out.Warnings = append(out.Warnings, missed...); err != nil || len(missed) == 0 {
		return err
	}
	_, err = db.ExecContext(ctx, `
		SELECT presstime.queue_resyncs(presstime.still_up(ARRAY(
		  SELECT n.article_id::bigint FROM wm_news n
		  WHERE n.enable = 0 AND NOT EXISTS (SELECT FROM presstime.still_public p WHERE p.article_id = n.article_id)
		    AND EXISTS (SELECT FROM presstime.kind k JOIN presstime.copy c USING (kind) WHERE c.article_id = n.article_id))), true)`)
	return err
}

// catchUpSinks queues the articles that have been hidden or shown with no trigger to see it.
func (out *Outcome) catchUpSinks(ctx context.Context, db *sqlx.DB) error {
	var queue []string
	if slices.ContainsFunc(definitions(out.Target, nil), func(d definition) bool {
		return d.followsArticles() && slices.Contains(out.Restored, describe(d.name))
	}) {
		queue = append(queue, `SELECT presstime.resync_hidden()`, `
			WITH left_over AS (DELETE FROM presstime.change RETURNING *)
			SELECT presstime.note_change(what, article_ids, was_shown, edited, dates, news_ids) FROM (TABLE left_over ORDER BY seq) in_order`)
		out.Warnings = append(out.Warnings, "Pages and search may have missed changes meanwhile. They will remove what is hidden; `poller resync` has them write the rest.")
	}
	if out.Target.HasArticles() && out.Stored.HasArticles() && out.Target.Zone != out.Stored.Zone {
		// A date with no zone has moved by the difference, which is at most 26 hours.
		queue = append(queue, `SELECT presstime.queue_resyncs(ARRAY(
			SELECT id::bigint FROM ap_article WHERE pg_typeof(publish_time) = 'timestamp'::regtype AND presstime.instant(publish_time) > now() - interval '26 hours'), true)`)
	}
	for _, statement := range queue {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("queue articles for pages and search: %w", err)
		}
	}
	return nil
}

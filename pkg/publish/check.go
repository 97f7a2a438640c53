package publish

import (
	"context"
	"fmt"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

var emptyBatchScript = pg.NewScript[struct{}](`SELECT claimed FROM presstime.publish('check', 0); ROLLBACK`)

// writes stand for those of presstime.publish, as no plan shows what a function does.
var writes = []string{
	`UPDATE wm_news SET status = 9`,
	`INSERT INTO ap_article (id) OVERRIDING SYSTEM VALUE VALUES (0) ON CONFLICT (id) DO UPDATE SET title = excluded.title`,
	`INSERT INTO ap_article_config (id, article_id) OVERRIDING SYSTEM VALUE VALUES (0, 0) ON CONFLICT (article_id) DO UPDATE SET is_down = 0`,
	`INSERT INTO ap_article_content (id, article_id) OVERRIDING SYSTEM VALUE VALUES (0, 0) ON CONFLICT (article_id) DO UPDATE SET content = ''`,
	`SELECT FROM presstime.byline, presstime.news_channel`,
}

// Check makes an empty batch and undoes it, which tests each right, column and key that one needs.
// It then looks for what only a row would meet: a default's sequence, a policy, a trigger's own writes.
func (s *sweep) Check(ctx context.Context) ([]string, error) {
	if _, err := pg.Select[int](ctx, s.db, pg.Limits{}, emptyBatchScript, struct{}{}); err != nil {
		return nil, fmt.Errorf("try an empty batch: %w", err)
	}
	return schema.PlanStatements(ctx, s.db, nil, writes...)
}

package ops

import (
	"context"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// ListArticles returns the jobs of publish, takedown or release that fall due within a span from now.
func ListArticles(ctx context.Context, db *pg.DB, kind engine.Kind, within time.Duration) (list []engine.Upcoming, err error) {
	err = db.SelectContext(ctx, &list, `
		SELECT key, presstime.finite(due_at) AS due_at,
		       coalesce(CASE WHEN $1 = 'release' THEN (SELECT name FROM presstime.release WHERE id = key::bigint)
		                     ELSE (SELECT title::text FROM wm_news WHERE id = key::bigint) END, '') AS title
		FROM (SELECT key, due_at FROM presstime.jobs
		      WHERE kind = $1 AND state <> 'failed' AND due_at <= now() + make_interval(secs => $2) ORDER BY due_at, key LIMIT $3) j
		ORDER BY j.due_at, key`, kind, within.Seconds(), engine.MostListed+1)
	return list, err
}

package explain

import (
	"context"
	"time"

	"github.com/presstime/presstime/pkg/database"
)

// MostListed is how many jobs of a kind a dry run lists. A list has one more if there are more.
const MostListed = 1000

// Upcoming is a job that is due, or will be.
type Upcoming struct {
	Key   string    `db:"key"` // blank if it is not to be shown
	Title string    `db:"title"`
	DueAt time.Time `db:"due_at"`
}

// ListArticles returns the jobs of publish, takedown or release that fall due within a span from now.
func ListArticles(ctx context.Context, db *database.DB, kind string, within time.Duration) (list []Upcoming, err error) {
	err = db.SelectContext(ctx, &list, `
		SELECT key, presstime.finite(due_at) AS due_at,
		       coalesce(CASE WHEN $1 = 'release' THEN (SELECT name FROM presstime.release WHERE id = key::bigint)
		                     ELSE (SELECT title::text FROM wm_news WHERE id = key::bigint) END, '') AS title
		FROM (SELECT key, due_at FROM presstime.jobs
		      WHERE kind = $1 AND state <> 'failed' AND due_at <= now() + make_interval(secs => $2) ORDER BY due_at, key LIMIT $3) j
		ORDER BY j.due_at, key`, kind, within.Seconds(), MostListed+1)
	return list, err
}

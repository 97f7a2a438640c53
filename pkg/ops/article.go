package ops

import (
	"context"
	"time"

	"github.com/presstime/presstime/pkg/news"
)

// Work is a job that belongs to one news: its publish, its takedown, or a delivery, which may be finished.
type Work struct {
	Job

	Event  string     `db:"event" json:"event,omitempty" doc:"For a delivery, the type of its event."`
	DoneAt *time.Time `db:"done_at" json:"doneAt"`
}

// Troubled reports whether a retry would apply to it.
func (w Work) Troubled() bool { return w.State == "retrying" || w.State == "failed" }

var articleQuery = load[Work, news.ID]("article")

// WorkOf returns the pending publish and takedown of a news, and its latest deliveries.
func (b *Board) WorkOf(ctx context.Context, id news.ID) ([]Work, error) {
	return articleQuery.run(ctx, b, id)
}

package delivery

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/presstime/presstime/pkg/pg"
)

var (
	//go:embed rewrite.sql
	rewriteSQL    string
	rewriteScript = pg.NewScript[queue](byKey + rewriteSQL)
)

// queueRewrites sends an article again if a write that timed out may have landed late, or if its date has come.
// It returns how many articles it looked at.
func (o *Outbox) queueRewrites(ctx context.Context) (int, error) {
	looked, err := pg.Select[int](ctx, o.db, limits, rewriteScript, o.queue())
	if err != nil {
		return 0, fmt.Errorf("queue articles to be written again: %w", err)
	}
	return looked[0], nil
}

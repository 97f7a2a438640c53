package delivery

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/presstime/presstime/pkg/database"
)

var (
	//go:embed doubt.sql
	doubtSQL    string
	doubtScript = database.NewScript[*batch](byKey + doubtSQL)
)

// queueDoubted mends a stale write that its own poller never learns of. It returns how many articles it looked at.
func (o *Outbox) queueDoubted(ctx context.Context) (int, error) {
	looked, err := database.Select[int](ctx, o.db, limits, doubtScript, o.newBatch())
	if err != nil {
		return 0, fmt.Errorf("queue the articles in doubt: %w", err)
	}
	return looked[0], nil
}

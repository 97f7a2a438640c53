package pg_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/engine"
)

func TestAwaitOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	db, proxy := throughProxy(t)
	proxy.Cut()
	var log strings.Builder
	tries := 0
	must(t, engine.AwaitDatabase(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), func(ctx context.Context) error {
		if tries++; tries == 3 {
			proxy.Restore()
		} else if tries < 3 { // as errors of the network do, each names another port
			return fmt.Errorf("try %d: %w", tries, db.PingContext(ctx))
		}
		return db.PingContext(ctx)
	}))
	if waits := strings.Count(log.String(), "waiting for the database"); waits != 1 {
		t.Errorf("told of %d outages, want 1", waits)
	}
}

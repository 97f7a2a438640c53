package pg_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/schema"
)

func TestAWrongSchemaOrZoneIsRefusedAndNotWaitedFor(t *testing.T) {
	t.Parallel()
	await := func(db *pg.DB, zone string) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		tries := 0
		return engine.AwaitDatabase(ctx, slog.New(slog.DiscardHandler), func(ctx context.Context) error {
			if tries++; tries > 1 {
				t.Error("it waited")
				cancel()
			}
			return schema.Verify(ctx, db, zone)
		})
	}
	wantError(t, await(pgtest.Open(t, pgtest.EmptyURL(t)), ""), "no Presstime schema", "poller migrate")
	wantError(t, await(pgtest.Open(t, pgtest.Server(t).URL("nowhere")), ""), "nowhere", "create it")
	wantError(t, await(pgtest.Open(t, pgtest.EmptyURL(t)+"&fetch_size=9"), ""), `"fetch_size"`, "take that parameter out")
	wantError(t, await(pgtest.Open(t, pgtest.EmptyURL(t)+"&work_mem=lots"), ""), `"work_mem"`, "correct that parameter")

	db, _ := pgtest.New(t)
	must(t, await(db, "UTC"))
	wantError(t, await(db, shanghai), "its time zone is UTC, not Asia/Shanghai")

	must(t, pgtest.Migrate(t.Context(), db, shanghai))
	must(t, pgtest.Migrate(t.Context(), db, ""))
	if db.Zone.String() != shanghai {
		t.Errorf("a migration that names no zone left it at %s", db.Zone)
	}

	pgtest.Exec(t, db, "INSERT INTO presstime.schema_version (version_id, is_applied) VALUES (99999, true)")
	must(t, await(db, "")) // a newer schema is accepted
	must(t, pgtest.Migrate(t.Context(), db, ""))

	pgtest.Exec(t, db, "DELETE FROM presstime.schema_version WHERE version_id > 5")
	wantError(t, await(db, ""), "at version 5", "poller migrate")
}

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

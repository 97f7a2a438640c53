package engine_test

import (
	"log/slog"
	"testing"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
)

func TestARepairPullsBackOnlyWhatNoRightClockCouldHaveStored(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.New(t)
	// Each table gets the same rows twice: 1 to 3 by a clock that is right, and 11 to 13 by one that is two hours ahead.
	pgtest.Exec(t, db, `
		CREATE VIEW clocks (id, at) AS VALUES (0, now()), (10, now() + interval '2 hours');
		INSERT INTO presstime.failure (kind, key, row_version, last_error, attempts, failed_at, next_attempt_at)
		SELECT 'publish', id + n, '0', '', attempts, failed, next FROM clocks,
		LATERAL (VALUES (1, 1, at, at + interval '1 hour'), (2, 8, at, NULL), (3, 0, now() - interval '1 day', at)) v (n, attempts, failed, next);
		INSERT INTO presstime.delivery (kind, event_id, due_at, next_attempt_at, leased_until)
		SELECT 'deliver:site', id + n, due, next, leased FROM clocks,
		LATERAL (VALUES (1, at, at, NULL), (2, now(), at + interval '25 seconds', NULL), (3, now(), now(), at + interval '25 seconds')) v (n, due, next, leased);
		INSERT INTO presstime.doubt (kind, article_id, since, look_at)
		SELECT 'deliver:site', id + n, since, at + greatest(at - since, interval '15 seconds') FROM clocks,
		LATERAL (VALUES (1, at), (2, now() - interval '1 day')) v (n, since);
		CREATE VIEW stored (id, written_by, until) AS
		SELECT key::bigint, xmin::text, next_attempt_at FROM presstime.failure
		UNION ALL SELECT event_id, xmin::text, greatest(due_at, next_attempt_at, leased_until) FROM presstime.delivery
		UNION ALL SELECT article_id, xmin::text, look_at FROM presstime.doubt`)
	inserted := pgtest.Get[string](t, db, `SELECT min(written_by) FROM stored`)

	watch := engine.NewClockWatch(db, slog.New(slog.DiscardHandler))
	if !watch.Repair(t.Context()) || watch.Repair(t.Context()) {
		t.Error("the first repair should find work, and the second none")
	}
	pgtest.Want(t, db, 8, `SELECT count(*) FROM stored WHERE id < 10 AND written_by = $1`, inserted)
	pgtest.Want(t, db, 7, `SELECT count(*) FROM stored WHERE id > 10 AND until < now() + interval '1 minute'`)
	pgtest.Want(t, db, true, `SELECT next_attempt_at IS NULL FROM presstime.failure WHERE key = '12'`)
	pgtest.Want(t, db, true, `SELECT leased_until IS NULL FROM presstime.delivery WHERE event_id = 11`)
}

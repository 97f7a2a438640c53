package ops

import (
	"log/slog"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

const month = 30 * 24 * time.Hour

// prune makes passes until one finds that nothing is left.
func prune(t *testing.T, db *pg.DB, retention time.Duration) {
	t.Helper()
	task := NewPruner(db, slog.New(slog.DiscardHandler), retention, 0)
	pgtest.Eventually(t, "a long wait", func() bool {
		result, err := task.Pass(t.Context(), engine.Pass{})
		if err != nil {
			t.Fatal(err)
		}
		return result.Wait == idleWait
	})
}

func TestOldHistoryGoesInBatchesAlsoOfAForgottenKind(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `
		INSERT INTO presstime.done (kind, key, due_at, done_at, poller)
		SELECT kind, n, now() - interval '1 year', now() - age, 'a'
		FROM unnest('{deadline:forgotten, deliver:site, publish}'::text[]) kind,
		     (VALUES (interval '31 days', 4000), ('29 days', 1)) ages (age, rows), generate_series(1, rows) n;
		CREATE TABLE batch (rows bigint);
		CREATE FUNCTION note_batch() RETURNS trigger LANGUAGE plpgsql AS $$
		  BEGIN INSERT INTO batch SELECT count(*) FROM gone; RETURN NULL; END $$;
		CREATE TRIGGER note_batch AFTER DELETE ON presstime.done REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note_batch()`)
	prune(t, db, month)
	pgtest.Want(t, db, 3, "SELECT count(*) FROM presstime.history")
	pgtest.Want(t, db, 3, "SELECT sum(done) FROM presstime.tally")
	pgtest.Want(t, db, pruneBatch, "SELECT max(rows) FROM batch")
}

func TestAnEventStaysWhileAnyDeliveryOfItIsPending(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `
		INSERT INTO presstime.kind (kind, events, digest) VALUES ('deliver:a', '{_%}', ''), ('deliver:b', '{_%}', '');
		INSERT INTO presstime.event (type, at, data) SELECT type, now() - interval '1 year', '{}' FROM unnest('{finished, half, parked, waiting}'::text[]) type;
		INSERT INTO presstime.event (type, data) VALUES ('young', '{}');
		DELETE FROM presstime.delivery USING presstime.event e
		WHERE e.id = event_id AND (type IN ('finished', 'young') OR type = 'half' AND kind = 'deliver:a');
		UPDATE presstime.delivery SET next_attempt_at = NULL, last_error = 'refused' FROM presstime.event e WHERE e.id = event_id AND type = 'parked'`)
	prune(t, db, month)
	pgtest.Want(t, db, "half parked waiting young", "SELECT string_agg(type, ' ' ORDER BY id) FROM presstime.event")
	pgtest.Want(t, db, 5, "SELECT count(*) FROM presstime.jobs")
}

func TestOnlyVoidFailuresGo(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `
		INSERT INTO wm_news (id, status) SELECT generate_series(1, 5), 4;
		SELECT presstime.schedule_takedown(id, now()) FROM wm_news;
		SELECT presstime.fail(kind, id::text, xmin, now(), 'broken', 1, '1s') FROM wm_news, unnest('{publish, takedown}'::text[]) kind;
		SELECT presstime.fail(kind, 'not a number', '1', now(), 'broken', 1, '1s') FROM unnest('{deadline:a, schedule:b}'::text[]) kind;
		SELECT presstime.retry('publish', '5');
		INSERT INTO wm_news (id, status, publish_time) VALUES (6, 4, '2020-01-01Z');
		SELECT presstime.fail('publish', '6', '1', now(), 'too old', 1, '1s', age_from => '2020-01-01Z');
		UPDATE presstime.failure SET failed_at = now() - interval '1 year'`)
	pgtest.Exec(t, db, `
		UPDATE wm_news SET title = 'edited' WHERE id IN (2, 5);
		UPDATE wm_news SET status = 2 WHERE id = 3;
		DELETE FROM wm_news WHERE id = 4`)
	const jobs = "SELECT string_agg(concat_ws(' ', kind, key, state, attempts), ', ' ORDER BY kind, key) FROM presstime.jobs"
	before := pgtest.Get[string](t, db, jobs)
	prune(t, db, month)
	pgtest.Want(t, db, "deadline:a not a number, publish 1, publish 5, publish 6, schedule:b not a number, takedown 1",
		"SELECT string_agg(kind || ' ' || key, ', ' ORDER BY kind, key) FROM presstime.failure")
	pgtest.Want(t, db, before, jobs)
}

func TestIdempotencyKeysLastADayWhateverTheRetention(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `
		INSERT INTO presstime.idempotency (actor, key, fingerprint, news_id, at)
		SELECT 'desk', age, '', 1, now() - age::interval FROM unnest('{23 hours, 25 hours}'::text[]) age;
		INSERT INTO presstime.audit (actor, action, at) SELECT 'desk', age, now() - age::interval FROM unnest('{1 minute, 2 hours}'::text[]) age`)
	prune(t, db, time.Hour)
	pgtest.Want(t, db, "23 hours", "SELECT string_agg(key, ' ') FROM presstime.idempotency")
	pgtest.Want(t, db, "1 minute", "SELECT string_agg(action, ' ') FROM presstime.audit")
}

func TestRevisionsHaveARetentionOfTheirOwn(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `
		INSERT INTO presstime.revision (article_id, number, replaced_at) VALUES (1, 1, now() - interval '1 year'), (1, 2, now() - interval '40 days');
		INSERT INTO presstime.release (name, due_at, state, closed_at) VALUES ('old', '2020-01-01', 'published', '2020-01-01'), ('open', '2020-01-01', 'open', NULL);
		INSERT INTO presstime.release_member (release_id, news_id, take_down, open) VALUES (1, 1, false, false), (2, 1, false, true);
		INSERT INTO presstime.preview_link (news_id, secret, created_by, expires_at, publishes) VALUES (1, '', '', now(), 0), (1, '', '', now() + '1 day', 0)`)
	const left = `SELECT concat_ws(' ', (SELECT count(*) FROM presstime.revision), (SELECT count(*) FROM presstime.release_member), (SELECT count(*) FROM presstime.preview_link))`
	prune(t, db, month)
	pgtest.Want(t, db, "2 1 1", left)

	pgtest.Exec(t, db, `INSERT INTO presstime.audit (at, actor, action) VALUES ('2020-01-01', 'a', 'edit')`)
	if _, err := NewPruner(db, slog.New(slog.DiscardHandler), 0, 2*month).Pass(t.Context(), engine.Pass{}); err != nil {
		t.Fatal(err)
	}
	pgtest.Want(t, db, "1 1 1", left)
	pgtest.Want(t, db, 1, `SELECT count(*) FROM presstime.audit`)
}

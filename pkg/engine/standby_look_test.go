package engine_test

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/deadline"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/publish"
)

var retry = engine.RetryPolicy{MaxAttempts: 1}

// newSite has a due article, takedown, release, order and slot.
func newSite(t *testing.T) (*pg.DB, *deadline.Rule) {
	t.Parallel()
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `
		INSERT INTO ap_author (name, wm_user_id) VALUES ('City desk', 1); INSERT INTO ap_channel (id, name) VALUES (1, 'City');
		INSERT INTO wm_news (id, user_id, channel_id, type, status, title, content, publish_time)
		VALUES (1, 1, 1, 0, 4, 'Due', '[]', now()), (2, 1, 1, 0, 0, 'To come down', '[]', NULL), (3, 1, 1, 0, 4, 'A member', '[]', NULL);
		SELECT presstime.schedule_takedown(2, now()), presstime.create_release('Launch', now(), '{3}');
		CREATE TABLE orders (id int PRIMARY KEY, open boolean, due timestamptz);
		INSERT INTO orders VALUES (1, true, now());
		INSERT INTO presstime.kind (kind, digest) VALUES ('schedule:tick', '');
		INSERT INTO presstime.schedule (kind, spec, timezone, previous_slot, next_slot) VALUES ('schedule:tick', '@hourly', 'UTC', now(), now())`)
	rule, err := deadline.NewGroup(engine.Env{DB: db, Guests: db, Log: slog.New(slog.DiscardHandler), Poller: "a", Retry: retry}, db).Add("orders", deadline.Config{Table: "orders", Where: "open", Due: "due", Set: "open = false", PollInterval: "1h"})
	if err != nil {
		t.Fatal(err)
	}
	pgtest.Register(t, db, rule)
	pgtest.Exec(t, db, `UPDATE presstime.deadline SET next_work_at = now(), next_poll_at = now() + interval '1 hour'`)
	return db, rule
}

// seen lists the kinds of which a look shows something.
func seen(t *testing.T, db *pg.DB, shows func(engine.QueueLook) bool) string {
	t.Helper()
	queues, err := engine.NewStandby(engine.StandbyConfig{DB: db, Log: slog.New(slog.DiscardHandler), HasArticles: true, Has: func(engine.Kind) bool { return true }}, nil).Look(t.Context(), time.Unix(1e9, 0))
	if err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, q := range queues {
		if shows(q) {
			kinds = append(kinds, string(q.Kind))
		}
	}
	slices.Sort(kinds)
	return strings.Join(kinds, " ")
}

func TestALookShowsWhatIsLeftToDo(t *testing.T) {
	db, _ := newSite(t)
	for _, step := range []struct{ sql, want string }{
		{`SELECT`, "deadline:orders publish release schedule:tick takedown"},
		{`SELECT presstime.pause('schedule:tick'), presstime.pause('takedown')`, "deadline:orders publish release"},
		{`SELECT presstime.fail('publish', '1', xmin, now(), 'bad', 8, '0') FROM wm_news WHERE id = 1`, "deadline:orders release"},
		{`UPDATE presstime.deadline SET next_work_at = NULL`, "release"},
		{`UPDATE presstime.deadline SET next_poll_at = now() - interval '1 hour'`, "deadline:orders release"},
		{`UPDATE presstime.kind SET election = 'e'; INSERT INTO presstime.leader VALUES ('e', 'a', now(), now());
		  INSERT INTO presstime.heartbeat (process, id, role, version, election, kinds, digests, last_seen)
		  VALUES ('a', 'a', 'leader', '', 'e', '{}', '{}', now() + interval '1 minute')`, "release"},
		{`UPDATE presstime.heartbeat SET last_seen = now(), stalled = '{deadline:orders}'`, "deadline:orders release"},
		{`UPDATE presstime.heartbeat SET last_seen = now() - interval '2 seconds', stalled = '{}'`, "deadline:orders release"},
	} {
		pgtest.Exec(t, db, step.sql)
		if got := seen(t, db, func(q engine.QueueLook) bool { return q.Due && q.FellDue != nil }); got != step.want {
			t.Errorf("after %s\n got %s\nwant %s", step.sql, got, step.want)
		}
	}
}

func TestALookShowsWhichArticlesWaitAndHowOldThoseWereThatWereDone(t *testing.T) {
	db, _ := newSite(t)
	pgtest.Exec(t, db, `
		INSERT INTO wm_news (id, status, publish_time) VALUES (4, 4, '2020-01-01Z'), (5, 4, '2020-01-01Z'), (6, 4, '2010-01-01Z');
		SELECT presstime.fail('publish', '6', xmin, now(), 'bad', 1, '0') FROM wm_news WHERE id = 6`)
	pgtest.Exec(t, db, `INSERT INTO presstime.tally VALUES ('publish', now(), 1, interval '1 hour'), ('publish', now() - interval '1 hour', 1, interval '1 day'),
		                                                   ('publish', now() + interval '2 hours', 1, interval '1 day') -- by a clock that was ahead`)
	if got := seen(t, db, func(q engine.QueueLook) bool {
		return slices.Equal(q.Waiting, []int64{4, 5, 1}) && !q.Partial && (q.DoneSince == nil && q.Now.Sub(*q.DoneAt) >= 2*time.Second || q.DoneAt.Sub(*q.DoneSince) == time.Hour)
	}); got != "publish" {
		t.Errorf("the look shows that of %q", got)
	}
	pgtest.Exec(t, db, `INSERT INTO wm_news (id, status, publish_time) SELECT generate_series(10, 300), 4, '2021-01-01Z'`)
	if got := seen(t, db, func(q engine.QueueLook) bool { return q.Partial }); got != "publish" {
		t.Errorf("partial: %q", got)
	}
}

func TestALookShowsEachBatchThatIsUnderWay(t *testing.T) {
	db, rule := newSite(t)
	pgtest.Exec(t, db, `
		CREATE TABLE go_on ();
		CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN
		  WHILE NOT EXISTS (TABLE go_on) LOOP PERFORM pg_sleep(0.01); END LOOP;
		  RETURN NULL;
		END $$;
		CREATE TRIGGER linger AFTER UPDATE ON wm_news FOR EACH ROW EXECUTE FUNCTION linger();
		CREATE TRIGGER linger AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION linger()`)
	var working sync.WaitGroup
	for _, task := range []engine.Task{
		publish.New(db, publish.Config{PollInterval: time.Hour, BatchSize: 10, Workers: 1, Retry: retry}).Sweep(),
		publish.NewTakedowns(db, "a", retry), publish.NewReleases(db, publish.ReleaseConfig{Retry: retry}), rule,
	} {
		working.Go(func() {
			if _, err := task.Pass(t.Context(), engine.Pass{}); err != nil {
				t.Error(err)
			}
		})
	}
	defer working.Wait()
	pgtest.Eventually(t, "four batches", func() bool {
		return pgtest.Get[int](t, db, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`) == 4
	})
	if got := seen(t, db, func(q engine.QueueLook) bool { return q.Busy }); got != "deadline:orders publish release takedown" {
		t.Errorf("busy: %s", got)
	}
	pgtest.Exec(t, db, `INSERT INTO go_on DEFAULT VALUES`)
	working.Wait()
	if _, err := rule.Pass(t.Context(), engine.Pass{}); err != nil { // which notes that nothing is left
		t.Fatal(err)
	}
	if got := seen(t, db, func(q engine.QueueLook) bool { return q.Busy || q.Due }); got != "schedule:tick" {
		t.Errorf("busy or due afterwards: %s", got)
	}
}

func TestALookPassesOverRowsThatAnEditorHolds(t *testing.T) {
	db, _ := newSite(t)
	editor := db.MustBegin()
	editor.MustExec(`SELECT FROM wm_news WHERE id = 1 FOR UPDATE; UPDATE wm_news SET title = 'Edited' WHERE id = 2`)
	due := func(q engine.QueueLook) bool { return q.Due }
	if got := seen(t, db, due); got != "deadline:orders release schedule:tick" {
		t.Errorf("due while they are held: %s", got)
	}
	if err := editor.Rollback(); err != nil {
		t.Fatal(err)
	}
	if got := seen(t, db, due); got != "deadline:orders publish release schedule:tick takedown" {
		t.Errorf("due afterwards: %s", got)
	}
}

// Compiling it takes the server longer than a look may last. Whether it would depends on estimates, which can be far out.
func TestALookIsNeverCompiled(t *testing.T) {
	db, _ := newSite(t)
	db.SetMaxOpenConns(1)
	pgtest.Exec(t, db, `
		CREATE OR REPLACE FUNCTION presstime.held_locks() RETURNS bigint[] STABLE
		  RETURN ARRAY(SELECT presstime.run_lock('publish') WHERE current_setting('jit') = 'off');
		SET jit = on`)
	if got := seen(t, db, func(q engine.QueueLook) bool { return q.Busy }); got != "publish" {
		t.Error("the look ran with jit on")
	}
	pgtest.Want(t, db, "on", `SHOW jit`)
}

package publish

import (
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

// releaseFixture has the approved news 1 to 5, with no time, and a sink that takes the events of articles, releases and failures.
type releaseFixture struct {
	t   *testing.T
	db  *pg.DB
	cfg ReleaseConfig
}

func newReleaseFixture(t *testing.T) *releaseFixture {
	t.Parallel()
	db, _ := pgtest.New(t)
	f := &releaseFixture{t, db, ReleaseConfig{Poller: "test", Retry: engine.RetryPolicy{MaxAttempts: 1, Backoff: time.Hour}}}
	f.exec(`INSERT INTO ap_author (name, wm_user_id) VALUES ('City desk', 1); INSERT INTO ap_channel (id, name) VALUES (1, 'City');
	        INSERT INTO wm_news (id, user_id, channel_id, title, status) SELECT i, 1, 1, 'News ' || i, 4 FROM generate_series(1, 5) i;
	        INSERT INTO presstime.kind (kind, events, digest) VALUES ('deliver:all', '{%, release.%, news.%}', '')`)
	return f
}

func (f *releaseFixture) exec(sql string) {
	f.t.Helper()
	pgtest.Exec(f.t, f.db, sql)
}

func (f *releaseFixture) migrate() {
	f.t.Helper()
	if err := pgtest.Migrate(f.t.Context(), f.db, ""); err != nil {
		f.t.Fatal(err)
	}
}

func (f *releaseFixture) want(want, sql string) {
	f.t.Helper()
	pgtest.Want(f.t, f.db, want, sql)
}

func (f *releaseFixture) refuses(sql, words string) {
	f.t.Helper()
	if _, err := f.db.ExecContext(f.t.Context(), sql); err == nil || !strings.Contains(err.Error(), words) {
		f.t.Errorf("%s: got %v, want %q", sql, err, words)
	}
}

// work stands for a poller, after any wait for a retry: it publishes single articles, and does releases until it rests.
func (f *releaseFixture) work() {
	f.t.Helper()
	f.exec(`UPDATE presstime.failure SET next_attempt_at = now() WHERE next_attempt_at IS NOT NULL; SELECT presstime.publish('test')`)
	task := NewReleases(f.db, f.cfg)
	for range 100 {
		result, err := task.Pass(f.t.Context(), engine.Pass{})
		if err != nil {
			f.t.Fatal(err)
		}
		if result.Wait > 0 {
			return
		}
	}
	f.t.Fatal("it never comes to rest")
}

const (
	visible         = `SELECT coalesce(string_agg(n.id::text, ' ' ORDER BY n.id), '') FROM wm_news n JOIN presstime.visible_articles v ON v.id = n.article_id`
	releaseTroubles = `SELECT coalesce(string_agg(concat_ws(' ', kind, key, state, attempts, last_error), '; '), '') FROM presstime.jobs WHERE last_error IS NOT NULL`
	releaseEvents   = `SELECT coalesce(string_agg(type || coalesce(' ' || (data ->> 'newsId'), ''), ', ' ORDER BY id), '') FROM presstime.event`
	counts          = `SELECT string_agg(concat_ws(' ', kind, scheduled, due, retrying, failed), ', ' ORDER BY kind) FROM presstime.dashboard WHERE kind IN ('publish', 'release')`
)

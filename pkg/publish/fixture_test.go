package publish

import (
	"errors"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// fixture is a database with one author (user 7) and one channel (3).
type fixture struct {
	t   *testing.T
	db  *pg.DB
	cfg Config
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	db, _ := pgtest.New(t)
	f := &fixture{t: t, db: db, cfg: Config{
		Poller: "test", PollInterval: time.Hour, BatchSize: 10, Workers: 2,
		Retry: engine.RetryPolicy{MaxAttempts: 3, Backoff: time.Hour},
	}}
	f.exec(`INSERT INTO ap_author (id, name, wm_user_id) VALUES (21, 'Night desk', 7), (20, 'City desk', 7);
	        INSERT INTO ap_channel (id, name) VALUES (3, '城市')`)
	return f
}

func (f *fixture) exec(sql string, args ...any) {
	f.t.Helper()
	pgtest.Exec(f.t, f.db, sql, args...)
}

func (f *fixture) want(want, sql string) {
	f.t.Helper()
	pgtest.Want(f.t, f.db, want, sql)
}

// approve adds the news first to last, due a minute ago.
func (f *fixture) approve(first, last int) {
	f.t.Helper()
	f.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, content, status, publish_time)
	        SELECT i, 7, 3, 'News ' || i, 'Body ' || i, 4, now() - interval '1 minute'
	        FROM generate_series($1::int, $2::int) i`, first, last)
}

// try retries and sweeps until nothing more is due.
func (f *fixture) try() (engine.Result, error) {
	publisher := New(f.db, f.cfg)
	var total engine.Result
	for _, task := range []engine.Task{publisher.Retries(), publisher.Sweep()} {
		for passes, rested := 0, false; !rested; passes++ {
			result, err := task.Pass(f.t.Context(), engine.Pass{})
			total.Add(result)
			if err != nil {
				return total, err
			}
			if passes == 100 {
				return total, errors.New("it never comes to rest")
			}
			rested = result.Wait > 0
		}
	}
	return total, nil
}

func (f *fixture) sweep(done, failed int) {
	f.t.Helper()
	got, err := f.try()
	if err != nil {
		f.t.Fatal(err)
	}
	if got.Done != done || got.Failed != failed {
		f.t.Fatalf("the sweep did %d and failed %d, want %d and %d", got.Done, got.Failed, done, failed)
	}
}

// endBackoff stands for the wait before the next attempt.
func (f *fixture) endBackoff() {
	f.exec(`UPDATE presstime.failure SET next_attempt_at = now() WHERE next_attempt_at IS NOT NULL`)
}

// hold runs SQL in a transaction that stays open.
func (f *fixture) hold(sql string) *sqlx.Tx {
	f.t.Helper()
	tx := f.db.MustBeginTx(f.t.Context(), nil)
	tx.MustExecContext(f.t.Context(), sql)
	return tx
}

func (f *fixture) commit(tx *sqlx.Tx) {
	f.t.Helper()
	if err := tx.Commit(); err != nil {
		f.t.Fatal(err)
	}
}

const (
	published = `SELECT coalesce(string_agg(id::text, ' ' ORDER BY id), '') FROM wm_news WHERE status = 9`
	troubles  = `SELECT coalesce(string_agg(concat_ws(' ', key, state, attempts, last_error), '; ' ORDER BY key), '')
	             FROM presstime.jobs WHERE last_error IS NOT NULL`
	events = `SELECT coalesce(string_agg(type || ' ' || data::text, '; ' ORDER BY id), '') FROM presstime.event`

	// subscribe stands for a sink that takes every event.
	subscribe = `INSERT INTO presstime.kind (kind, events, digest) VALUES ('deliver:all', '{%}', '')`
)

package deadline

import (
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
)

const health = `SELECT concat_ws(': ', health, pace_reason) FROM presstime.dashboard WHERE kind = 'deadline:close'`

// attend has the dashboard take the rule for one that a poller is at work on.
func (f *fixture) attend() {
	f.exec(`DELETE FROM presstime.heartbeat;
	        INSERT INTO presstime.heartbeat (process, id, role, version, election, kinds, digests, last_seen)
	        SELECT 'a', 'a', 'leader', '', '', array_agg(kind), array_agg(digest), clock_timestamp() + interval '2 seconds' FROM presstime.kind`)
}

func TestARuleKeepsToItsPaceAndIsNotBehind(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.cfg.Pace.RowsPerSecond = "100"
	f.overdue(1000)
	rule := f.rule()
	pgtest.Eventually(t, "the pace to hold it", func() bool {
		_, err := rule.Pass(t.Context(), engine.Pass{})
		f.must(err)
		f.attend()
		return pgtest.Get[string](t, f.db, health) == "paced: it keeps to its rows_per_second of 100"
	})
	f.want("true", `SELECT (sum(done) <= 100 * extract(epoch FROM max(done_at) - (SELECT min(started_at) FROM presstime.history)) + 20 AND max(done) = 2)::text
	                FROM presstime.tally`)
	f.want("true", `SELECT (due = (SELECT count(*) FROM task WHERE open) AND oldest_overdue_seconds > 86400)::text FROM presstime.dashboard WHERE kind = 'deadline:close'`)

	f.exec(`UPDATE task SET open = false`)
	rule.throttle = newThrottle(0, 0)
	_, err := f.rest(rule)
	f.must(err)
	f.attend()
	f.want("ok", health)
}

func TestARuleWaitsWhileAReplicaLags(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, cfg: Config{Table: "task", Where: "open", Due: "due", Set: "open = false", Pace: Pace{MaxReplicaLag: "1s"}}}
	primary, err := pgtest.StartPostgres(t.Context(), pgtest.PostgresOptions{Durable: true})
	f.must(err)
	t.Cleanup(func() { f.must(primary.Stop()) })
	f.db = pgtest.Open(t, primary.URL("postgres"))
	f.must(pgtest.Migrate(t.Context(), f.db, ""))
	f.exec(`CREATE TABLE task (id int PRIMARY KEY, open boolean DEFAULT true, due timestamptz)`)
	if notes, err := f.rule().Check(t.Context()); err != nil || !strings.Contains(strings.Join(notes, " "), "No replica shows") {
		t.Errorf("with no replica: %q, %v", notes, err)
	}

	standby, err := primary.StartStandby(t.Context(), 0)
	f.must(err)
	t.Cleanup(func() { f.must(standby.Stop()) })
	replica := pgtest.Open(t, standby.URL("postgres"))
	pgtest.Exec(t, replica, `SELECT pg_wal_replay_pause()`)
	pgtest.Eventually(t, "the replica to lag", func() bool {
		f.exec(`INSERT INTO task (id) SELECT count(*) + 100 FROM task`)
		return pgtest.Get[bool](t, f.db, `SELECT count(*) > 0 FROM pg_stat_replication WHERE replay_lag > '1.5 s' AND replay_lsn < sent_lsn`)
	})
	f.overdue(2)
	rule := f.once(0, 0)
	f.attend()
	f.want("paced: it waits, as a replica is behind by more than its max_replica_lag of 1s", health)

	pgtest.Exec(t, replica, `SELECT pg_wal_replay_resume()`)
	f.awaitClosed(rule, "1 2")
}

func TestCheckNamesTheGrantThatShowsTheLag(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.cfg.Pace.MaxReplicaLag = "5s"
	rule, role := f.rule(), pgtest.UniqueName()
	f.db.SetMaxOpenConns(1)
	f.exec(`CREATE ROLE ` + role + `; GRANT USAGE ON SCHEMA presstime TO ` + role + `; GRANT ALL ON ALL TABLES IN SCHEMA presstime, public TO ` + role + `; SET ROLE ` + role)
	_, err := rule.Check(t.Context())
	if err == nil {
		t.Fatal("the check passed")
	}
	_, grant, _ := strings.Cut(err.Error(), "run: ")
	f.exec(`RESET ROLE; ` + grant + `; SET ROLE ` + role)
	_, err = rule.Check(t.Context())
	f.must(err)
}

func TestRetriesKeepToThePaceAndSaySo(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.cfg.MaxAge, f.cfg.Pace.RowsPerSecond = "1h", "50"
	f.overdue(2000)
	rule := f.rule()
	f.exec(`SELECT presstime.fail('deadline:close', id::text, xmin, due, 'too old', 1, '0') FROM task; SELECT presstime.retry('deadline:close')`)
	pgtest.Eventually(t, "the pace to hold them", func() bool {
		_, err := rule.Pass(t.Context(), engine.Pass{})
		f.must(err)
		f.attend()
		return pgtest.Get[string](t, f.db, `SELECT conditions FROM presstime.dashboard WHERE kind = 'deadline:close'`) == "retrying, paced"
	})
}

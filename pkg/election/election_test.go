package election_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/etcd"
)

// longLease outlasts a test's patience, so what happens under it is not the doing of expiry or renewal.
const longLease = 10 * time.Minute

// shortPatience can run out on a busy machine, so it is only for tests that survive a needless resignation.
const shortPatience = time.Second

func TestWithoutEtcdTheReplicaLeads(t *testing.T) {
	t.Parallel()
	w := &world{t: t}
	w.db, w.url = pgtest.New(t)
	w.db.MustExec(`INSERT INTO presstime.heartbeat (process, id, role, version, election, kinds, digests, last_seen)
		VALUES ('x', 'gone', 'leader', '', '', '{}', '{}', now() - interval '2 hours')`)
	alone := w.startWith(election.Config{ID: "alone", Endpoints: []string{" "}}, w.url)
	w.await(alone, election.Leader)
	w.awaitPollers("alone leader")

	alone.stop()
	var rows int
	must(t, w.db.Get(&rows, `SELECT count(*) FROM presstime.heartbeat`))
	if rows != 0 {
		t.Errorf("%d heartbeats are left, want neither its own nor the old one", rows)
	}
}

func TestTheLeaderHandsOverOnlyWhenItsWorkHasReturned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	config := w.config("b")
	config.TTL = longLease
	leader := w.startWith(config, w.url)
	w.await(leader, election.Leader)
	config.ID = "a"
	standby := w.startWith(config, w.url)
	w.awaitQueue(2)
	w.awaitPollers("a standby, b leader")

	func() {
		leader.finishing.Lock()
		defer leader.finishing.Unlock()
		leader.cancel()
		w.awaitPollers("a standby, b standby")
		if len(w.queue()) != 2 || standby.shifts.Load() != 0 {
			t.Error("the lease was released while the work still ran")
		}
	}()
	w.await(standby, election.Leader)
	w.awaitPollers("a leader")
}

func TestWorkThatNeverReturnsDoesNotKeepTheLease(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	leader, standby := w.pair(w.config("b"), w.url)
	leader.finishing.Lock()
	defer leader.finishing.Unlock()
	leader.cancel()
	w.await(standby, election.Leader)
}

func TestWorkThatEndsByItselfGivesUpTheLease(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	elector, err := election.New(w.db.DB, w.config("a"), slog.New(slog.DiscardHandler))
	must(t, err)
	if elector.Run(t.Context(), election.Work{Run: func(context.Context) {}}) == nil {
		t.Error("Run returned no error")
	}
	w.awaitQueue(0)
}

func TestALeaderWhoseKeyIsDeletedGoesToTheBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	leader, standby := w.pair(w.config("b"), w.url)
	_, err := w.client.Delete(t.Context(), w.queue()[0])
	must(t, err)
	w.await(standby, election.Leader)
	w.await(leader, election.Standby)
	w.awaitQueue(2)
}

func TestAStrayKeyLeadsNobody(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	_, err := w.client.Put(t.Context(), "/presstime/election/presstime/note", "left by hand")
	must(t, err)
	w.await(w.start("a"), election.Leader)
}

func TestTheLeaderWorksThroughAnEtcdOutage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	leader, standby := w.pair(w.config("b"), w.url)
	w.awaitPollers("a standby, b leader")

	w.etcd.Stop()
	w.awaitPollers("a standby, b acting")
	w.awaitLog(standby, "etcd is failing")
	if leader.shifts.Load() != 1 || standby.shifts.Load() != 0 {
		t.Error("the outage interrupted the work or moved it")
	}

	must(t, w.etcd.Start())
	w.awaitOnly(election.Leader, leader, standby)

	must(t, w.etcd.StartEmpty())
	w.awaitQueue(2)
	w.awaitOnly(election.Leader, leader, standby)
}

func TestOneReplicaActsWhenEtcdIsDownFromTheStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	w.etcd.Stop()
	start := func(id string) *replica { return w.startWith(w.config(id).WithJoinGrace(time.Millisecond), w.url) }
	a := start("a")
	w.awaitPollers("a acting")
	b, c := start("b"), start("c")
	w.awaitPollers("a acting, b standby, c standby")

	a.stop()
	w.awaitOnly(election.Acting, b, c)

	must(t, w.etcd.Start())
	w.awaitOnly(election.Leader, b, c)
}

func TestOneReplicaActsWhileEtcdHasNoQuorum(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{Members: 3})
	leader, standby := w.pair(w.config("b"), w.url)
	w.etcd.Stop(0, 1)
	w.awaitOnly(election.Acting, leader, standby)
	must(t, w.etcd.Start(1))
	w.awaitOnly(election.Leader, leader, standby)
}

func TestALeaderCutOffFromEtcdYieldsToTheNewOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	path := w.proxy(strings.TrimPrefix(w.etcd.Endpoints()[0], "http://"))
	config := w.config("b")
	config.Endpoints = []string{path.Addr()}
	leader, standby := w.pair(config, w.url)

	path.Silence()
	w.await(standby, election.Leader)
	w.await(leader, election.Standby)

	path.Restore()
	w.awaitQueue(2)
	standby.stop()
	w.await(leader, election.Leader)
}

func TestALeaderWhoseDatabaseGoesSilentResignsAndReturns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	path := w.proxy(pgtest.Server(t).Addr())
	config := w.config("b").WithDatabasePatience(shortPatience)
	config.TTL = longLease
	leader, standby := w.pair(config, path.Reroute(w.url))

	path.Silence()
	w.await(standby, election.Leader)
	w.await(leader, election.Standby)

	path.Restore()
	w.awaitPollers("a leader, b standby")
	standby.stop()
	w.await(leader, election.Leader)
}

func TestReplicasWithOneIDElectOneLeaderAndWarn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	config := w.config("a").WithDatabasePatience(shortPatience)
	leader := w.startWith(config, w.url)
	w.await(leader, election.Leader)
	twin := w.startWith(config, w.url)
	w.awaitLog(leader, "same id")
	w.awaitLog(twin, "same id")
	w.awaitOnly(election.Leader, leader, twin)
	leader.stop()
	w.await(twin, election.Leader)
}

func TestARestartIsNotTakenForATwin(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	w.db.MustExec(`INSERT INTO presstime.heartbeat (process, id, role, version, election, kinds, digests, last_seen)
		VALUES ('x', 'a', 'standby', '', '', '{}', '{}', now())`)
	restarted := w.start("a")
	w.awaitPollers("a leader")
	if strings.Contains(restarted.log(), "same id") {
		t.Error("it warned of its own old row")
	}
}

func TestTwoDatabasesNeverShareALeader(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	_, stagingURL := pgtest.New(t)
	staging := w.startWith(w.config("a"), stagingURL)
	w.await(staging, election.Leader)
	leader := w.start("a")
	w.await(leader, election.Leader)
	standby := w.start("b")
	w.awaitQueue(3)
	w.awaitPollers("a leader, b standby")
	leader.stop()
	w.await(standby, election.Leader)
	if staging.shifts.Load() != 1 || !staging.is(election.Leader) {
		t.Error("the other database's leader was disturbed")
	}
}

// elections runs a test with etcd, and without.
func elections(t *testing.T, test func(w *world, config func(id string) election.Config)) {
	t.Parallel()
	for _, by := range []string{"etcd", "the database"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, etcd.Options{})
			test(w, func(id string) election.Config {
				config := w.config(id)
				if config.TTL = longLease; by != "etcd" {
					config.Endpoints = nil
				}
				return config
			})
		})
	}
}

func TestEachNameHasOneLeader(t *testing.T) {
	elections(t, func(w *world, config func(string) election.Config) {
		var replicas []*replica
		for _, id := range []string{"a", "b", "c"} {
			replicas = append(replicas, w.startWith(config(id), w.url))
		}
		other := config("other")
		other.Name = "reports"
		w.await(w.startWith(other, w.url), election.Leader)
		for len(replicas) > 0 {
			w.awaitOnly(election.Leader, replicas...)
			i := slices.IndexFunc(replicas, func(r *replica) bool { return r.shifts.Load() > 0 })
			leader := replicas[i]
			replicas = slices.Delete(replicas, i, i+1)
			if slices.ContainsFunc(replicas, func(r *replica) bool { return r.shifts.Load() > 0 }) {
				w.t.Fatal("two have been at work")
			}
			leader.stop()
		}
	})
}

func TestAStaleReplicaLeadsOnlyWhileNoOtherIsFresh(t *testing.T) {
	elections(t, func(w *world, config func(string) election.Config) {
		stale := w.startWith(config("a"), w.url)
		stale.SetFile(election.File{Stale: true})
		w.await(stale, election.Leader)
		fresh := w.startWith(config("b"), w.url)
		w.awaitPollers("a standby, b leader")

		stale.SetFile(election.File{}) // a reload takes the lead from nobody
		pgtest.Eventually(w.t, "the reload to show", func() bool { return !pgtest.Get[bool](w.t, w.db, `SELECT bool_or(stale) FROM presstime.pollers`) })
		w.awaitQueue(2 * len(config("").Endpoints))
		if stale.shifts.Load() != 1 || !fresh.is(election.Leader) {
			w.t.Error("the lead has moved")
		}
		stale.SetFile(election.File{Stale: true})
		fresh.stop()
		w.await(stale, election.Leader)
	})
}

func TestWithoutEtcdALeaderThatIsCutOffIsReplacedAndThenYields(t *testing.T) {
	t.Parallel()
	w := &world{t: t}
	w.db, w.url = pgtest.New(t)
	path := w.proxy(pgtest.Server(t).Addr())
	leader := w.startWith(election.Config{ID: "a"}.WithDatabasePatience(shortPatience), path.Reroute(w.url))
	w.await(leader, election.Leader)
	standby := w.startWith(election.Config{ID: "b"}, w.url)
	w.awaitPollers("a leader, b standby")
	w.awaitEachSeen()
	path.Silence()
	w.await(standby, election.Leader)
	w.await(leader, election.Standby)
	path.Restore()
	w.awaitPollers("a standby, b leader")
}

func TestAfterAnOutageAStandbyLeavesTheLeaderTimeToReturn(t *testing.T) {
	elections(t, func(w *world, config func(string) election.Config) {
		var replicas []*replica
		var paths []*pgtest.Proxy
		for _, id := range []string{"a", "b"} {
			path, short := w.proxy(pgtest.Server(w.t).Addr()), config(id)
			short.TTL = 0
			replicas, paths = append(replicas, w.startWith(short, path.Reroute(w.url))), append(paths, path)
			w.await(replicas[0], election.Leader)
		}
		w.awaitPollers("a leader, b standby")
		w.awaitEachSeen()
		paths[0].Silence()
		paths[1].Silence()
		w.await(replicas[0], election.Standby)
		w.awaitLog(replicas[1], "the heartbeat in the database is failing")
		paths[1].Restore()
		w.await(replicas[1], election.Leader) // as the former leader stays away
		if waited := replicas[1].loggedAt(w.t, "role=leader").Sub(replicas[1].loggedAt(w.t, "the database is failing")); waited < 2*time.Second {
			w.t.Errorf("the standby took the lead after %s", waited)
		}
	})
}

func TestReplicasOnTwoEtcdsEndWithOneLeader(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t, etcd.Options{}), newWorld(t, etcd.Options{})
	first := w.start("a")
	w.await(first, election.Leader)
	second := w.startWith(other.config("b"), w.url)
	w.await(second, election.Leader)
	w.await(first, election.Standby)
	second.stop()
	w.await(first, election.Leader)
}

// A CronJob's poller ends at a known time, by which the next has to take over.
func TestALeaseEndsWithItsReplica(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.New(t)
	elector, err := election.New(db.DB, election.Config{ID: "a", TTL: time.Hour}, slog.New(slog.DiscardHandler))
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	must(t, elector.Run(ctx, election.Work{Run: func(context.Context) {
		pgtest.Want(t, db, true, `SELECT until - now() BETWEEN '8 minutes' AND '10 minutes 5 seconds' FROM presstime.leader`)
		cancel()
	}}))
}

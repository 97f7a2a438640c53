package election_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/devstack/dbtest"
	"github.com/presstime/presstime/pkg/devstack/etcd"
	"github.com/presstime/presstime/pkg/election"
)

// longLease outlasts a test's patience, so what happens under it is not the doing of expiry or renewal.
const longLease = 10 * time.Minute

func TestWithoutEtcdTheReplicaLeads(t *testing.T) {
	t.Parallel()
	w := &world{t: t}
	w.db, w.url = dbtest.New(t)
	w.db.MustExec(`INSERT INTO presstime.heartbeat (id, role, version, last_seen) VALUES ('gone', 'leader', '', now() - interval '2 hours')`)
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
	if elector.Run(t.Context(), func(context.Context) {}) == nil {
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
	a := w.start("a")
	w.awaitPollers("a acting")
	b, c := w.start("b"), w.start("c")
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
	path := w.proxy(dbtest.Server(t).Addr())
	config := w.config("b")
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
	leader, twin := w.pair(w.config("a"), w.url)
	w.awaitLog(leader, "same id")
	w.awaitLog(twin, "same id")
	w.awaitOnly(election.Leader, leader, twin)
	leader.stop()
	w.await(twin, election.Leader)
}

func TestARestartIsNotTakenForATwin(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	w.db.MustExec(`INSERT INTO presstime.heartbeat (id, role, version, last_seen) VALUES ('a', 'standby', '', now() + interval '3 seconds')`)
	restarted := w.start("a")
	w.awaitPollers("a leader")
	if strings.Contains(restarted.log(), "same id") {
		t.Error("it warned of its own old row")
	}
}

func TestInstallationsShareAnEtcdUnderTheirOwnNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, etcd.Options{})
	startInstallation := func(name string) *replica {
		_, url := dbtest.New(t)
		config := w.config("a")
		config.Name = name
		return w.startWith(config, url)
	}
	w.await(startInstallation("news-eu"), election.Leader)
	w.await(startInstallation("news"), election.Leader)
	w.awaitLog(startInstallation("news"), "--election-name")
}

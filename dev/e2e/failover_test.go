package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

// startPair starts the leader "a", with the given arguments, and then the standby "b".
func (in *installation) startPair(leaderArgs ...string) (leader, standby replica) {
	in.t.Helper()
	leader = in.startReplica("a", leaderArgs...)
	in.awaitPollers("a leader")
	standby = in.startReplica("b")
	in.awaitPollers("a leader, b standby")
	return leader, standby
}

// interrupt causes a fault while articles are going out.
func (in *installation) interrupt(fault func()) {
	in.t.Helper()
	before := in.value(`SELECT count(*) FROM ap_article`)
	in.approve(100, 2*time.Second)
	in.await("true", `SELECT count(*) > $1::int FROM ap_article`, before)
	fault()
}

// wantPublisher checks that new articles go out, all through one replica. On a busy machine a standby may cover some.
func (in *installation) wantPublisher(id string) {
	in.t.Helper()
	pgtest.Eventually(in.t, "ten articles in a row by "+id, func() bool {
		last := in.value(`SELECT coalesce(max(id), 0) FROM wm_news`)
		in.approve(10, 300*time.Millisecond)
		in.awaitPublished()
		return id == in.value(`SELECT string_agg(DISTINCT poller, ', ') FROM presstime.history
		                       WHERE CASE kind WHEN 'publish' THEN key::bigint END > $1::bigint`, last)
	})
}

func (in *installation) awaitLeaderAndStandby() {
	in.t.Helper()
	in.await("leader, standby", `SELECT string_agg(role, ', ' ORDER BY role) FROM presstime.pollers`)
}

func TestTheStandbyTakesOverFromAKilledLeader(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.startEtcd()
	leader, _ := in.startPair()
	in.wantPublisher("a")
	in.interrupt(func() { must(t, leader.Signal(syscall.SIGKILL)) })
	in.awaitPollers("b leader")
	in.wantPublisher("b")
}

func TestAFrozenLeaderIsReplacedAndThawsAsAStandby(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.startEtcd()
	leader, _ := in.startPair()
	in.interrupt(func() { must(t, leader.Signal(syscall.SIGSTOP)) })
	in.awaitPollers("b leader")
	in.wantPublisher("b")

	in.interrupt(func() { must(t, leader.Signal(syscall.SIGCONT)) })
	in.awaitPollers("a standby, b leader")
	in.wantPublisher("b")
}

func TestATerminatedLeaderHandsOverWithoutWaitingForItsLease(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.startEtcd()
	leader, _ := in.startPair("--lease", "10m")
	in.interrupt(func() { must(t, leader.Signal(syscall.SIGTERM)) })
	if _, code := finish(t, leader.Process); code != 0 {
		t.Errorf("exit code %d after SIGTERM", code)
	}
	in.awaitPollers("b leader")
	in.wantPublisher("b")
}

func TestPublishingOutlastsEtcd(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	cluster := in.startEtcd()
	leader, _ := in.startPair()

	in.interrupt(func() { cluster.Stop() })
	in.awaitPollers("a acting, b standby")
	in.wantPublisher("a")

	in.interrupt(func() { must(t, cluster.Start()) })
	in.awaitLeaderAndStandby()
	in.awaitPublished()

	in.interrupt(func() {
		cluster.Stop()
		must(t, leader.Signal(syscall.SIGKILL))
	})
	in.awaitPollers("b acting")
	in.startReplica("a")
	in.awaitPollers("a standby, b acting")
	in.wantPublisher("b")

	in.interrupt(func() { must(t, cluster.StartEmpty()) })
	in.awaitLeaderAndStandby()
	in.awaitPublished()
}

func TestALeaderWithASilentPathToTheDatabaseIsReplacedAndRecovers(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.startEtcd()
	path, url := in.databaseProxy()
	_, standby := in.startPair("--database-url", url)
	in.interrupt(path.Silence)
	in.awaitPollers("b leader")
	in.wantPublisher("b")

	in.interrupt(path.Restore)
	in.awaitPollers("a standby, b leader")
	must(t, standby.Stop())
	in.awaitPollers("a leader")
	in.wantPublisher("a")
}

func TestOnceRunsBesideTheReplicasDoubleNothing(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.env = append(in.env, "PRESSTIME_BATCH_SIZE=50") // so that they meet in many batches
	in.startPair()
	in.approve(3000, 2*time.Second)
	var runs []*pgtest.Process
	for _, id := range []string{"once-1", "once-2", "once-3", "once-4"} {
		runs = append(runs, start(t, "poller", in.env, "once", "--id", id))
	}
	for _, run := range runs {
		if _, code := finish(t, run); code != 0 {
			t.Errorf("once: exit code %d", code)
		}
	}
	in.awaitPublished()
}

func TestRunWaitsOutADatabaseCrashAndOnceDoesNot(t *testing.T) {
	t.Parallel()
	postgres, err := pgtest.StartPostgres(t.Context(), pgtest.PostgresOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, postgres.Stop()) })
	in := &installation{t: t, url: postgres.URL("postgres")}
	in.env = []string{"PRESSTIME_DATABASE_URL=" + in.url}
	in.db, err = pg.Open(in.url)
	must(t, err)
	t.Cleanup(func() { must(t, in.db.Close()) })
	in.db.SetMaxIdleConns(0) // Keep none across the crash.
	in.poller("migrate")
	in.addDesk()
	in.startEtcd()
	in.startReplica("a")
	in.awaitPollers("a leader")

	in.interrupt(func() { must(t, postgres.Crash()) })
	awaitOutput(t, in.startReplica("b").Process, postgres.Addr())
	if _, code := finish(t, start(t, "poller", in.env, "once")); code == 0 {
		t.Error("once succeeded without a database")
	}

	must(t, postgres.Start())
	in.awaitLeaderAndStandby()
	in.approve(10, 0)
	in.awaitPublished()
	if count := in.value(`SELECT count(*) FROM ap_article`); count != "110" {
		t.Errorf("%s articles, want 110", count)
	}
}

//go:build integration

package e2e

import (
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

// startPgBouncer returns a URL of the same database through PgBouncer in transaction mode. Its few
// server connections are used in turn, so a client rarely meets the same one twice.
func startPgBouncer(t *testing.T, databaseURL string, settings ...string) string {
	t.Helper()
	path, err := exec.LookPath("pgbouncer")
	if err != nil {
		path = "/usr/sbin/pgbouncer" // Debian's, which is not on every user's PATH
	}
	u, err := url.Parse(databaseURL)
	must(t, err)
	address := freeAddr(t)
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	dir, err := pgtest.NewTempDir()
	must(t, err)
	t.Cleanup(func() { _ = dir.Remove() })

	password, _ := u.User.Password()
	users, config := filepath.Join(dir.Path, "users.txt"), filepath.Join(dir.Path, "pgbouncer.ini")
	must(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", u.User.Username(), password), 0o644))
	must(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
%s
`, u.Hostname(), u.Port(), host, port, users, strings.Join(settings, "\n")), 0o644))
	args := []string{config}
	if os.Geteuid() == 0 {
		args = []string{"--user=nobody", config} // it refuses root
	}
	process, err := pgtest.Command{Path: path, Args: args}.Start()
	must(t, err)
	t.Cleanup(func() {
		_ = process.Signal(os.Kill)
		<-process.Done()
		if t.Failed() {
			t.Logf("pgbouncer:\n%s", process.Output())
		}
	})
	awaitOutput(t, process, "process up")
	u.Host = address
	return u.String()
}

func TestARefusalByPgBouncerIsNotWaitedOut(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	pooled := startPgBouncer(t, in.url)
	for _, c := range []struct{ url, want string }{
		{asRole(t, pooled, "postgres"), "check the user and password"},
		{asRole(t, pooled, "nobody"), "check the user and password"},
		{strings.Replace(pooled, "/test_", "/none_", 1), "create it"},
		{pooled + "&statement_timeout=5000", "take that parameter out"},
	} {
		wantText(t, in.refused("run", "--database-url", c.url), c.want)
		if output, code := finish(t, in.launchAPI("--database-url", c.url).Process); code == 0 {
			t.Errorf("the api ended well: %s", output)
		}
	}
}

func hostOf(t *testing.T, databaseURL string) string {
	t.Helper()
	u, err := url.Parse(databaseURL)
	must(t, err)
	return u.Host
}

func TestWorkMovesToAPromotedStandbyBehindItsOwnPgBouncer(t *testing.T) {
	t.Parallel()
	in, primary := newServer(t, "deadlines: {}", pgtest.PostgresOptions{})
	standby := startStandby(t, primary)
	// The standby is first, so its pooler has said that it is one.
	both := "--database-url=" + twoHosts(t, in.url, hostOf(t, startPgBouncer(t, standby.URL("postgres"))), hostOf(t, startPgBouncer(t, in.url)))
	in.startReplica("a", both)
	api := in.launchAPI(both)
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)
	in.awaitPollers("a leader")

	must(t, primary.Crash())
	must(t, standby.Promote(t.Context()))
	in.connect(standby.URL("postgres"))
	in.approve(1, 0)
	in.awaitPublished()
	t.Log("published after", in.value(`SELECT max(lateness_seconds) FROM presstime.history`), "seconds")
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)
	in.poller("migrate", both)
	in.poller("status", both)
}

func TestAPoolerThatDropsParametersIsNotTakenForASession(t *testing.T) {
	t.Parallel()
	direct := pgtest.EmptyURL(t)
	for _, order := range []string{"server_round_robin = 0", "server_round_robin = 1"} {
		pooled := startPgBouncer(t, direct, "ignore_startup_parameters = idle_session_timeout", order)
		for _, servers := range []int{1, 4} {
			db := pgtest.Open(t, pooled)
			var opening errgroup.Group
			for range servers {
				opening.Go(func() error { return db.GetContext(t.Context(), new(string), `SELECT pg_sleep(0.1)`) })
			}
			must(t, opening.Wait())
			if err := db.WithSession(t.Context(), nil, func(*sql.Conn) error { return nil }); !errors.Is(err, pg.ErrPooled) {
				t.Errorf("with %s and %d connections to the server: %v", order, servers, err)
			}
		}
	}
}

func TestPoolersBehindALoadBalancerAreNotTakenForASession(t *testing.T) {
	t.Parallel()
	direct := pgtest.EmptyURL(t)
	var poolers []string
	for range 3 {
		poolers = append(poolers, hostOf(t, startPgBouncer(t, direct, "ignore_startup_parameters = idle_session_timeout", "server_round_robin = 0")))
	}
	balancer, err := pgtest.NewProxy(hostOf(t, direct))
	must(t, err)
	t.Cleanup(balancer.Close)
	balancer.Retarget(poolers...)
	db := pgtest.Open(t, balancer.Reroute(direct))
	if err := db.WithSession(t.Context(), nil, func(*sql.Conn) error { return nil }); !errors.Is(err, pg.ErrPooled) {
		t.Errorf("got %v", err)
	}
}

func TestPgBouncerPassesOnTheDriversSettingsAndAZone(t *testing.T) {
	t.Parallel()
	direct := pgtest.EmptyURL(t)
	admin := pgtest.Open(t, direct)
	alter := `ALTER DATABASE ` + pgtest.Get[string](t, admin, `SELECT current_database()`) + ` SET `
	pgtest.Exec(t, admin, alter+`datestyle = 'SQL, DMY'; `+alter+`client_encoding = 'GBK'`)
	pgtest.Want(t, pgtest.Open(t, startPgBouncer(t, direct)+"&timezone=asia/tokyo"), "1970-01-01 09:00:00+09", `SELECT timestamptz 'epoch'::text`)
}

func TestABusyPgBouncerIsNotTakenForAFailover(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	db := pgtest.Open(t, twoHosts(t, in.url, hostOf(t, startPgBouncer(t, in.url, "default_pool_size = 1")), hostOf(t, startPgBouncer(t, in.url))))

	tx := db.MustBeginTx(t.Context(), nil) // has the first pooler's only connection
	pgtest.Want(t, db, 1, `SELECT 1`)
	must(t, tx.Commit())
}

func TestConfiguredSQLLeavesNothingToPgBouncersOtherClients(t *testing.T) {
	t.Parallel()
	in := newSessionChangers(t)
	pooled := startPgBouncer(t, in.url)
	in.awaitSessionChangers(in.startReplica("a", "--database-url", pooled))

	db := pgtest.Open(t, pooled)
	for range 8 { // each of its server connections
		pgtest.Want(t, db, "", `SELECT session_changes()`)
	}
}

func TestEverythingWorksThroughPgBouncer(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	pooled := startPgBouncer(t, in.url)
	in.migrateFourAtOnce("--database-url", pooled, "--timezone=Asia/Shanghai")

	in.addDesk()
	in.approve(3000, 2*time.Second)
	a, b := in.startReplica("a", "--database-url", pooled, "--batch-size=100"), in.startReplica("b", "--database-url", pooled, "--batch-size=100")
	db := pgtest.Open(t, pooled)
	var clients errgroup.Group
	for client := range 8 {
		clients.Go(func() error {
			for i := range 50 {
				var got int
				want := 1000*client + i
				if err := db.GetContext(t.Context(), &got, fmt.Sprintf("SELECT %d + $1::int", 1000*client), i); err != nil || got != want {
					return fmt.Errorf("got %d, want %d: %w", got, want, err)
				}
			}
			return nil
		})
	}
	must(t, clients.Wait())
	in.awaitPublished()
	must(t, a.Stop())
	must(t, b.Stop())

	in.exec(tourTables)
	in.env = append(in.env, "PRESSTIME_DIRECT_DATABASE_URL="+in.url)
	in.tour(pooled, pooled)
	for range 8 { // no setting is left behind for the pool's other clients
		pgtest.Want(t, db, "", `SELECT coalesce(string_agg(name, ' '), '') FROM pg_settings WHERE setting <> reset_val
			AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone') AND source = 'session'`)
	}
}

func TestARunOutsideATransactionGoesPastPgBouncer(t *testing.T) {
	t.Parallel()
	in := newOwnTables(t, `CREATE TABLE log AS SELECT 1`, `schedules: {tidy: {cron: "@yearly", transaction: false, sql: VACUUM log}}`)
	pooled := "--database-url=" + startPgBouncer(t, in.url)
	wantText(t, in.refused("check", pooled), "FAIL  schedule:tidy", "--direct-database-url")
	wantText(t, in.refused("trigger", "tidy", pooled), "--direct-database-url")

	in.poller("check", pooled, "--direct-database-url", in.url)
	in.poller("once", pooled, "--direct-database-url", in.url)
	in.expect("1 done", `SELECT reltuples || ' ' || outcome FROM pg_class, presstime.history WHERE relname = 'log'`)
}

func TestNoListenIsLeftOnAPoolersConnection(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	pooled := startPgBouncer(t, in.url)
	behind := in.startReplica("a", "--database-url", pooled)
	awaitOutput(t, behind.Process, "not listening for hints")
	in.approve(1, -time.Hour)
	in.awaitPublished()
	through := pgtest.Open(t, pooled)
	for range 20 { // each of its server connections, in turn
		pgtest.Want(t, through, 0, `SELECT count(*) FROM pg_listening_channels()`)
	}
	must(t, behind.Stop())

	in.startReplica("b", "--database-url", pooled, "--direct-database-url", in.url, "--poll-interval", "1h")
	in.awaitRest()
	in.approve(1, -time.Hour)
	pgtest.Exec(t, through, `NOTIFY presstime`)
	in.awaitPublished()
}

func TestRulesKeepTheirPlansOnWhicheverConnectionPgBouncerGives(t *testing.T) {
	t.Parallel()
	in := newIdleRules(t, 4)
	in.startReplica("a", "--database-url", startPgBouncer(t, in.url))
	in.wantNewRowsNoticed()
}

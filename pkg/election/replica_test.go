package election_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/etcd"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is an etcd and a database.
type world struct {
	t      *testing.T
	db     *pg.DB
	url    string
	etcd   *etcd.Cluster
	client *clientv3.Client
}

func newWorld(t *testing.T, opts etcd.Options) *world {
	t.Helper()
	w := &world{t: t}
	w.db, w.url = pgtest.New(t)
	var err error
	w.etcd, err = etcd.Start(opts)
	must(t, err)
	t.Cleanup(func() { must(t, w.etcd.Close()) })
	w.client, err = w.etcd.Client()
	must(t, err)
	t.Cleanup(func() { _ = w.client.Close() })
	return w
}

func (w *world) config(id string) election.Config {
	return election.Config{
		ID: id, Version: "test", Endpoints: w.etcd.Endpoints(),
		CAFile: w.etcd.CAFile, CertFile: w.etcd.CertFile, KeyFile: w.etcd.KeyFile,
	}
}

func (w *world) proxy(target string) *pgtest.Proxy {
	proxy, err := pgtest.NewProxy(target)
	must(w.t, err)
	w.t.Cleanup(proxy.Close)
	return proxy
}

// queue lists the candidates' keys, oldest first.
func (w *world) queue() []string {
	got, err := w.client.Get(w.t.Context(), "/presstime/", clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
	must(w.t, err)
	var keys []string
	for _, kv := range got.Kvs {
		keys = append(keys, string(kv.Key))
	}
	return keys
}

func (w *world) awaitQueue(length int) {
	w.t.Helper()
	pgtest.Eventually(w.t, "the candidates' keys", func() bool { return len(w.queue()) == length })
}

// awaitPollers waits for presstime.pollers to read, say, "a leader, b standby".
func (w *world) awaitPollers(want string) {
	w.t.Helper()
	pgtest.Eventually(w.t, "pollers: "+want, func() bool {
		var got string
		must(w.t, w.db.Get(&got, `SELECT coalesce(string_agg(id || ' ' || role, ', ' ORDER BY id), '') FROM presstime.pollers`))
		return got == want
	})
}

// awaitEachSeen waits until each replica has had the answer to a heartbeat that saw the others.
func (w *world) awaitEachSeen() {
	w.t.Helper()
	for range 2 {
		since := pgtest.Get[time.Time](w.t, w.db, `SELECT now()`)
		pgtest.Eventually(w.t, "a heartbeat of each", func() bool {
			return pgtest.Get[bool](w.t, w.db, `SELECT min(last_seen) > $1 FROM presstime.heartbeat`, since)
		})
	}
}

type replica struct {
	*election.Elector
	working atomic.Bool
	shifts  atomic.Int32
	// finishing, while locked, keeps the work from returning.
	finishing sync.Mutex
	cancel    context.CancelFunc
	done      chan struct{}
	logPath   string
}

func (w *world) start(id string) *replica { return w.startWith(w.config(id), w.url) }

func (w *world) startWith(cfg election.Config, url string) *replica {
	t := w.t
	t.Helper()
	db, err := pg.Open(url)
	must(t, err)
	r := &replica{done: make(chan struct{}), logPath: filepath.Join(t.TempDir(), "log")}
	logFile, err := os.Create(r.logPath)
	must(t, err)
	r.Elector, err = election.New(db.DB, cfg.WithBeatInterval(250*time.Millisecond), slog.New(slog.NewTextHandler(logFile, nil)))
	must(t, err)
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(r.done)
		if err := r.Run(ctx, election.Work{Run: r.work}); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		r.stop()
		must(t, errors.Join(db.Close(), logFile.Close()))
		if t.Failed() {
			t.Logf("log of %s:\n%s", cfg.ID, r.log())
		}
	})
	return r
}

func (r *replica) work(ctx context.Context) {
	r.shifts.Add(1)
	r.working.Store(true)
	<-ctx.Done()
	r.finishing.Lock()
	defer r.finishing.Unlock()
	r.working.Store(false)
}

func (r *replica) stop() {
	r.cancel()
	<-r.done
}

func (r *replica) log() string {
	text, _ := os.ReadFile(r.logPath)
	return string(text)
}

// loggedAt is the time of the first line that has a text.
func (r *replica) loggedAt(t *testing.T, text string) time.Time {
	t.Helper()
	before, _, _ := strings.Cut(r.log(), text)
	stamp, _, _ := strings.Cut(before[strings.LastIndex(before, "time=")+len("time="):], " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	must(t, err)
	return at
}

// is reports whether the replica has the role, and works exactly if the role says so.
func (r *replica) is(role election.Role) bool {
	return r.Role() == role && r.working.Load() == (role != election.Standby)
}

func (w *world) await(r *replica, role election.Role) {
	w.t.Helper()
	pgtest.Eventually(w.t, r.ID+" to be "+string(role), func() bool { return r.is(role) })
}

func (w *world) awaitLog(r *replica, text string) {
	w.t.Helper()
	pgtest.Eventually(w.t, r.ID+" to log "+text, func() bool { return strings.Contains(r.log(), text) })
}

// awaitOnly waits until one replica has the role and the rest stand by.
func (w *world) awaitOnly(role election.Role, replicas ...*replica) {
	w.t.Helper()
	pgtest.Eventually(w.t, "one "+string(role), func() bool {
		busy := slices.DeleteFunc(slices.Clone(replicas), func(r *replica) bool { return r.is(election.Standby) })
		return len(busy) == 1 && busy[0].is(role)
	})
}

// pair starts the leader with the given settings, then a standby "a".
func (w *world) pair(cfg election.Config, url string) (leader, standby *replica) {
	w.t.Helper()
	leader = w.startWith(cfg, url)
	w.await(leader, election.Leader)
	standby = w.start("a")
	w.awaitQueue(2)
	return leader, standby
}

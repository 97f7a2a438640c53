package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

// site is a migrated database with 100 authors (users 1 to 100) and 10 channels (1 to 10).
type site struct {
	*bench
	db  *pg.DB
	url string

	processes []*pgtest.Process
	drop      func() // stops its processes and drops it; done at the scenario's end at the latest
}

func (b *bench) newSite() *site {
	if b.postgres == nil {
		b.postgres = must(pgtest.StartPostgres(b.ctx, pgtest.PostgresOptions{Durable: true, Settings: b.settings}))
		b.cleanup(func() { check(b.postgres.Stop()) })
	}
	b.sites++
	name := fmt.Sprintf("site_%d", b.sites)
	check(b.postgres.CreateDatabase(b.ctx, name, ""))
	s := &site{bench: b, url: b.postgres.URL(name)}
	s.db = must(pg.Open(s.url))
	s.drop = sync.OnceFunc(func() {
		for _, p := range s.processes {
			_ = p.Stop() // some were killed on purpose
		}
		check(s.db.Close())
		check(b.postgres.DropDatabase(b.ctx, name))
	})
	b.cleanup(s.drop)
	check(pgtest.Migrate(b.ctx, s.db, ""))
	s.exec(`INSERT INTO ap_author (id, name, wm_user_id) SELECT i, 'Desk ' || i, i FROM generate_series(1, 100) i;
	        INSERT INTO ap_channel (id, name) SELECT i, 'Channel ' || i FROM generate_series(1, 10) i`)
	return s
}

// withoutTriggers is for a contender other than Presstime, whose users would not have them.
func (s *site) withoutTriggers() {
	for _, table := range []string{"wm_news", "ap_article", "ap_article_config", "ap_article_content"} {
		s.exec("ALTER TABLE " + table + " DISABLE TRIGGER USER")
	}
}

func (s *site) exec(sql string, args ...any) {
	if _, err := s.db.ExecContext(s.ctx, sql, args...); err != nil {
		log.Fatalf("%s: %v", sql, err)
	}
}

// number returns the one value of a query.
func (s *site) number(sql string, args ...any) float64 {
	var n float64
	if err := s.db.GetContext(s.ctx, &n, sql, args...); err != nil {
		log.Fatalf("%s: %v", sql, err)
	}
	return n
}

// await waits until a query returns true. It asks seldom, so as not to compete with what is measured.
func (s *site) await(condition string, args ...any) {
	for s.number("SELECT ("+condition+")::int", args...) == 0 {
		s.sleep(100 * time.Millisecond)
	}
}

// settle leaves the database as one that has been at rest: vacuumed, analysed and checkpointed.
func (s *site) settle() {
	s.exec("VACUUM ANALYZE")
	s.exec("CHECKPOINT")
	s.calm()
}

// file writes a file, such as a configuration, into a new folder and returns its path.
func (s *site) file(name, content string) string {
	dir := must(pgtest.NewTempDir())
	s.cleanup(func() { check(dir.Remove()) })
	path := filepath.Join(dir.Path, name)
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// start starts "poller" or "api" on this site.
func (s *site) start(program string, args ...string) *pgtest.Process {
	p := must(pgtest.Command{Path: filepath.Join(s.bin, program), Args: args, Env: []string{"PRESSTIME_DATABASE_URL=" + s.url}}.Start())
	s.processes = append(s.processes, p)
	return p
}

// run starts `poller run` with no etcd, and waits until it is at work.
func (s *site) run(args ...string) *pgtest.Process {
	p := s.start("poller", append([]string{"run"}, args...)...)
	s.awaitStart(p, func() bool { return s.number(`SELECT count(*) FROM presstime.pollers WHERE role = 'leader'`) > 0 })
	return p
}

// awaitStart waits until a process has started, and ends the run if it exits first.
func (s *site) awaitStart(p *pgtest.Process, started func() bool) {
	for !started() {
		select {
		case <-p.Done():
			log.Fatal(p.Output())
		default:
			s.sleep(100 * time.Millisecond)
		}
	}
}

// timed times a command of the poller from its start to its exit, and returns its peak memory too.
func (s *site) timed(args ...string) (took time.Duration, megabytes float64) {
	start := time.Now()
	p := s.start("poller", args...)
	for {
		select {
		case <-p.Done():
			if p.Wait() != nil {
				log.Fatal(p.Output())
			}
			return time.Since(start), megabytes
		case <-s.ctx.Done():
			log.Fatal(s.ctx.Err())
		case <-time.After(50 * time.Millisecond):
			megabytes = max(megabytes, peakMemory(p))
		}
	}
}

// peakMemory is a running process's greatest resident size so far, in MB; 0 where there is no
// /proc. The figure in its resource usage would include the size of this process.
func peakMemory(p *pgtest.Process) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6
}

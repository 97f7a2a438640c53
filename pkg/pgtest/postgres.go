// Package pgtest gives each test a database of its own on a real PostgreSQL: call Main from
// TestMain, and New from the test. It also runs further servers, proxies and the programs on loopback, for
// tests that break them, for `make run` and for the benchmarks. It is never linked into the poller or the api.
package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/lib/pq"
)

// nobody is the user and group that a server runs as under root, which PostgreSQL refuses.
const nobody = 65534

// PostgresOptions configures a server. The zero value gives a throw-away one.
type PostgresOptions struct {
	// Dir has the data of a server to start from. Empty means a new server in a temporary directory.
	// Under root the server runs as nobody, who must own Dir.
	Dir string
	// Port is a free one if zero.
	Port int
	// Durable runs the server as in production, which a benchmark needs. Otherwise it is
	// as cheap as can be: its data is in memory, with no fsync or JIT, and logins use MD5.
	Durable bool
	// Settings are further server settings, each "name=value".
	Settings []string
	// Env is added to the server's environment, each "NAME=value".
	Env []string
}

// Postgres is a PostgreSQL server that stops when this process ends, however it ends.
type Postgres struct {
	opts    PostgresOptions
	bin     string
	scratch *TempDir
	server  *Process
}

// StartPostgres starts the installed PostgreSQL, or downloads one if there is
// none. The context bounds the start, not the server's life.
func StartPostgres(ctx context.Context, opts PostgresOptions) (*Postgres, error) {
	bin, err := findPostgres(ctx)
	if err != nil {
		return nil, err
	}
	p := &Postgres{opts: opts, bin: bin}
	if err := p.create(ctx, p.initdb); err != nil {
		return nil, err
	}
	return p, nil
}

// password is that of every server of this process, so that one can start on a copy of another's data.
var password = sync.OnceValue(rand.Text)

// create starts a server for the first time. Unless it was given data, fill makes that.
func (p *Postgres) create(ctx context.Context, fill func(context.Context) error) (err error) {
	if p.opts.Port == 0 {
		if p.opts.Port, err = freePort(); err != nil {
			return err
		}
	}
	if p.opts.Durable {
		p.scratch, err = NewTempDir()
	} else {
		p.scratch, err = newMemoryDir()
	}
	if err != nil {
		return err
	}
	err = handOver(p.scratch.Path)
	if err == nil && p.opts.Dir == "" {
		p.opts.Dir = filepath.Join(p.scratch.Path, "data")
		err = fill(ctx)
	}
	if err == nil {
		err = p.start(ctx)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("start PostgreSQL: %w", err), p.scratch.Remove())
	}
	return nil
}

func (p *Postgres) initdb(ctx context.Context) error {
	auth := "md5" // SCRAM is slow by design, and more so under the race detector.
	if p.opts.Durable {
		auth = "scram-sha-256"
	}
	file := filepath.Join(p.scratch.Path, "password")
	if err := errors.Join(os.WriteFile(file, []byte(password()), 0o600), handOver(file)); err != nil {
		return err
	}
	return p.command("initdb", "--pgdata", p.opts.Dir, "--username=postgres", "--pwfile", file, "--auth", auth,
		"--locale=C", "--encoding=UTF8", "--no-sync").Run(ctx)
}

// handOver gives a file to the user that the server runs as.
func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

// command is one of PostgreSQL's programs.
func (p *Postgres) command(name string, args ...string) Command {
	return Command{Path: filepath.Join(p.bin, name), Args: args, Env: []string{"HOME=" + p.scratch.Path, "LC_ALL=C"}, postgres: true}
}

func (p *Postgres) start(ctx context.Context) (err error) {
	settings := []string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=400", "track_commit_timestamp=on"}
	command := p.command("postgres", "-D", p.opts.Dir, "-p", strconv.Itoa(p.opts.Port))
	if !p.opts.Durable {
		settings = append(settings, "fsync=off", "full_page_writes=off", "jit=off", "wal_init_zero=off", "max_wal_size=128MB")
		// Tests open many short sessions, and huge pages spare each most of its page faults.
		command.Env = append(command.Env, "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216")
	}
	for _, setting := range append(settings, p.opts.Settings...) {
		command.Args = append(command.Args, "-c", setting)
	}
	command.Env = append(command.Env, p.opts.Env...)
	if p.server, err = command.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for p.exec(ctx, "SELECT") != nil {
		select {
		case <-p.server.Done():
			return fmt.Errorf("it ended: %s", p.server.Output())
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("%w: %s", ctx.Err(), p.server.Output()), p.Crash())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// Addr is the server's host and port.
func (p *Postgres) Addr() string { return loopback(p.opts.Port) }

// URL connects to a database as the superuser.
func (p *Postgres) URL(database string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword("postgres", password()),
		Host:     p.Addr(),
		Path:     "/" + database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// CreateDatabase copies a template, to which nobody may be connected. With no
// template the new database is empty.
func (p *Postgres) CreateDatabase(ctx context.Context, name, template string) error {
	if template == "" {
		template = "template0"
	}
	// The default strategy writes every page twice: to the log, and to its file.
	return p.exec(ctx, "CREATE DATABASE "+pq.QuoteIdentifier(name)+" TEMPLATE "+pq.QuoteIdentifier(template)+" STRATEGY FILE_COPY")
}

// DropDatabase ends a database's sessions, and removes it.
func (p *Postgres) DropDatabase(ctx context.Context, name string) error {
	return p.exec(ctx, "DROP DATABASE IF EXISTS "+pq.QuoteIdentifier(name)+" WITH (FORCE)")
}

func (p *Postgres) exec(ctx context.Context, statements ...string) error {
	db, err := sql.Open("postgres", p.URL("postgres"))
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err = db.ExecContext(ctx, statement); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", statement, err), db.Close())
		}
	}
	return db.Close()
}

// Crash ends every server process at once, with no checkpoint, so that Start
// has to recover from the write-ahead log.
func (p *Postgres) Crash() error {
	if err := p.server.Signal(syscall.SIGQUIT); err != nil {
		return fmt.Errorf("stop PostgreSQL: %w", err)
	}
	<-p.server.Done()
	return nil
}

// Start brings a crashed server back on the same port and data.
func (p *Postgres) Start() error {
	return p.start(context.Background())
}

// Stop ends the server for good and removes its temporary files.
func (p *Postgres) Stop() error {
	return errors.Join(p.Crash(), p.scratch.Remove())
}

// Package pgtest runs real servers and programs on loopback, for `make run`,
// the tests and the benchmarks. It is never linked into the poller or the api.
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
	"strings"
	"syscall"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/lib/pq"
)

// nobody is the user and group that a server runs as under root, which PostgreSQL refuses.
const nobody = 65534

// PostgresOptions configures a server. The zero value gives a throw-away one.
type PostgresOptions struct {
	// Dir keeps the data across runs. Empty means a temporary directory.
	// Under root the server runs as nobody, who must be able to reach Dir.
	Dir string
	// Port is a free one if zero.
	Port int
	// Durable leaves fsync on, as a benchmark needs.
	Durable bool
	// Settings are further server settings, each "name=value".
	Settings []string
	// Env is added to the server's environment, each "NAME=value".
	Env []string
}

// Postgres is a PostgreSQL server that stops when this process ends, however it ends.
type Postgres struct {
	server   *embedded.EmbeddedPostgres
	config   embedded.Config
	scratch  *TempDir
	port     int
	dataDir  string
	password string
}

// StartPostgres starts the installed PostgreSQL, or downloads one if there is
// none. The context bounds the start, not the server's life.
func StartPostgres(ctx context.Context, opts PostgresOptions) (*Postgres, error) {
	scratch, err := NewTempDir()
	if err != nil {
		return nil, err
	}
	p := &Postgres{scratch: scratch, dataDir: opts.Dir, password: "presstime-dev"}
	if opts.Dir == "" {
		p.dataDir, p.password = filepath.Join(scratch.Path, "data"), rand.Text()
	}
	if err = p.configure(ctx, opts); err == nil {
		err = p.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, scratch.Remove())
	}
	return p, nil
}

func (p *Postgres) configure(ctx context.Context, opts PostgresOptions) error {
	settings := map[string]string{"max_connections": "400"}
	if !opts.Durable {
		settings["fsync"] = "off"
		settings["full_page_writes"] = "off"
	}
	for _, setting := range opts.Settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fmt.Errorf("the PostgreSQL setting %q is not of the form name=value", setting)
		}
		settings[name] = value
	}
	settings["track_commit_timestamp"] = "on"

	// Left alone, the library would download its supervisor, which fails offline.
	if err := Build(ctx, p.scratch.Path, "github.com/fergusstrange/embedded-postgres/v2/cmd/embedded-postgres"); err != nil {
		return err
	}
	config := embedded.DefaultConfig().Password(p.password).StartParameters(settings).Environment(opts.Env...)
	if os.Geteuid() == 0 {
		config = config.RunAs(embedded.User{UID: nobody, GID: nobody})
	}
	config, err := useInstalled(ctx, config)
	if err != nil {
		return err
	}
	return p.setConfig(config, opts.Port)
}

// setConfig points config at this server's own files and port, which is a free one if zero.
func (p *Postgres) setConfig(config embedded.Config, port int) (err error) {
	if p.port = port; port == 0 {
		p.port, err = freePort()
	}
	p.config = config.Port(uint32(p.port)).
		Storage(embedded.Storage{WorkDir: p.scratch.Path, DataDir: p.dataDir}).
		Supervisor(p.supervisor())
	return err
}

func (p *Postgres) supervisor() string { return filepath.Join(p.scratch.Path, "embedded-postgres") }

func (p *Postgres) start(ctx context.Context) error {
	// The library ties the server's life to its context, so let go of ours once it is up.
	life, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abort)()
	server := embedded.NewDatabase(p.config)
	if err := server.StartContext(life); err != nil {
		return fmt.Errorf("start PostgreSQL: %w", err)
	}
	p.server = server
	return nil
}

// Addr is the server's host and port.
func (p *Postgres) Addr() string { return loopback(p.port) }

// URL connects to a database as the superuser.
func (p *Postgres) URL(database string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword("postgres", p.password),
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
	pidFile, err := os.ReadFile(filepath.Join(p.dataDir, "postmaster.pid"))
	if err != nil {
		return fmt.Errorf("crash PostgreSQL: %w", err)
	}
	line, _, _ := strings.Cut(string(pidFile), "\n")
	pid, err := strconv.Atoi(line)
	if err != nil {
		return fmt.Errorf("crash PostgreSQL: %w", err)
	}
	done := p.server.Done()
	if err := syscall.Kill(pid, syscall.SIGQUIT); err != nil {
		return fmt.Errorf("crash PostgreSQL: %w", err)
	}
	<-done
	return nil
}

// Start brings a crashed server back on the same port and data.
func (p *Postgres) Start() error {
	return p.start(context.Background())
}

// Stop shuts the server down for good and removes its temporary files.
func (p *Postgres) Stop() error {
	return errors.Join(p.server.Close(), p.scratch.Remove())
}

package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/pgtest"
)

const databaseName = "newsroom"

//go:embed site.sql definitions.sql editors
var siteSQL embed.FS

// primary is the server that takes writes. A promotion replaces it with one on the other host.
type primary struct {
	*pgtest.Postgres
	host int      // its place in site.hosts
	db   *sqlx.DB // straight to the server, under the name that the audit knows editors by
}

func (s *site) db() *sqlx.DB { return s.primary.Load().db }

func (s *site) startDatabase(ctx context.Context) error {
	var opts pgtest.PostgresOptions
	if s.clock != nil { // a run with faults
		opts.Durable, opts.Env = true, s.clock.Env()
	}
	postgres, err := pgtest.StartPostgres(ctx, opts)
	if err != nil {
		return err
	}
	if err = s.setPrimary(postgres, 0); err != nil {
		return errors.Join(err, postgres.Stop())
	}
	s.closers = append(s.closers, func() error { return errors.Join(s.db().Close(), s.primary.Load().Stop()) })
	s.hosts[0] = postgres.Addr()
	if s.hosts[1], err = pgtest.FreeAddr(); err != nil {
		return err
	}
	if err = postgres.CreateDatabase(ctx, databaseName, ""); err != nil {
		return err
	}
	if err = s.command("migrate"); err != nil {
		return err
	}
	return runScripts(ctx, s.db(), siteSQL, "site.sql", "definitions.sql", "editors/*")
}

func (s *site) setPrimary(postgres *pgtest.Postgres, host int) error {
	db, err := sqlx.Open("postgres", postgres.URL(databaseName)+"&application_name=editor&connect_timeout=5")
	if err != nil {
		return err
	}
	db.SetMaxIdleConns(editorCount + 3) // the probe and the faults use it too
	if old := s.primary.Swap(&primary{postgres, host, db}); old != nil {
		return old.db.Close()
	}
	return nil
}

// twoHostURL is the manual's form for a primary and its standby, by way of these proxies.
func (s *site) twoHostURL(client string, paths []*pgtest.Proxy) (string, error) {
	u, err := url.Parse(s.primary.Load().URL(databaseName))
	if err != nil {
		return "", err
	}
	u.Host = ""
	u.RawQuery += fmt.Sprintf("&host=127.0.0.1,127.0.0.1&port=%d,%d&target_session_attrs=read-write&application_name=%s",
		portOf(paths[0].Addr()), portOf(paths[1].Addr()), client)
	return u.String(), nil
}

func portOf(addr string) int { return int(netip.MustParseAddrPort(addr).Port()) }

// exec repeats a statement until it succeeds: after a crash the pool may still hold dead connections.
func (s *site) exec(statement string, args ...any) (err error) {
	ctx := context.Background()
	await(ctx, 30*time.Second, func() bool {
		_, err = s.db().ExecContext(ctx, statement, args...)
		return err == nil
	})
	return err
}

// setReadOnly reaches the sessions that are open, too.
func (s *site) setReadOnly(value string) error {
	err := s.exec(`ALTER SYSTEM SET default_transaction_read_only = ` + value)
	if err != nil {
		return err
	}
	ctx := context.Background()
	if !await(ctx, 30*time.Second, func() bool {
		var now string
		err = s.db().GetContext(ctx, &now, `SELECT current_setting('default_transaction_read_only') FROM pg_reload_conf()`)
		return now == value
	}) {
		return errors.Join(errors.New("default_transaction_read_only did not turn "+value), err)
	}
	return nil
}

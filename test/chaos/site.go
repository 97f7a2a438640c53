package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/devstack"
	"github.com/presstime/presstime/pkg/devstack/etcd"
)

const databaseName = "newsroom"

var (
	//go:embed site.sql
	siteSQL string
	//go:embed editors.sql
	editorsSQL string
	//go:embed presstime.yaml
	configYAML []byte
)

// site is a whole installation, with its destinations.
type site struct {
	dir      string
	postgres *devstack.Postgres
	db       *database.DB // straight to the server, under the name that the audit knows editors by
	thief    *replyThief
	etcd     *etcd.Cluster
	receiver *receiver
	folder   *folder
	replicas []*replica
	closers  []func() error
}

// startSite keeps its files in dir. The caller closes the site, after an error too.
func startSite(ctx context.Context, dir string) (*site, error) {
	s := &site{dir: dir}
	for _, step := range []func(context.Context) error{s.startDatabase, s.startServices, s.startReplicas} {
		if err := step(ctx); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *site) startDatabase(ctx context.Context) (err error) {
	if err = devstack.Build(ctx, s.dir, "./cmd/poller"); err != nil {
		return err
	}
	if s.postgres, err = devstack.StartPostgres(ctx, devstack.PostgresOptions{Durable: true}); err != nil {
		return err
	}
	s.closers = append(s.closers, s.postgres.Stop)
	if err = s.postgres.CreateDatabase(ctx, databaseName, ""); err != nil {
		return err
	}
	url := s.postgres.URL(databaseName)
	migrate, err := devstack.Command{
		Path: filepath.Join(s.dir, "poller"), Args: []string{"migrate"}, Env: []string{"PRESSTIME_DATABASE_URL=" + url},
	}.Start()
	if err != nil {
		return err
	}
	if err = migrate.Wait(); err != nil {
		return fmt.Errorf("poller migrate: %w\n%s", err, migrate.Output())
	}
	if s.db, err = database.Open(url + "&application_name=editor"); err != nil {
		return err
	}
	s.closers = append(s.closers, s.db.Close)
	_, err = s.db.ExecContext(ctx, siteSQL+editorsSQL)
	return err
}

func (s *site) startServices(context.Context) (err error) {
	if s.thief, err = startReplyThief(s.postgres.Addr()); err != nil {
		return err
	}
	s.closers = append(s.closers, s.thief.close)
	if s.etcd, err = etcd.Start(etcd.Options{Members: 3}); err != nil {
		return err
	}
	s.closers = append(s.closers, s.etcd.Close)
	if s.receiver, err = startReceiver(); err != nil {
		return err
	}
	s.closers = append(s.closers, s.receiver.close)
	s.folder, err = newFolder(s.dir)
	return err
}

func (s *site) startReplicas(ctx context.Context) error {
	if err := os.WriteFile(filepath.Join(s.dir, "presstime.yaml"), configYAML, 0o644); err != nil {
		return err
	}
	for _, id := range []string{"a", "b", "c"} {
		if err := s.addReplica(id); err != nil {
			return err
		}
	}
	if roles := s.awaitLeader(ctx); roles != oneLeader {
		return fmt.Errorf("before any fault, the live pollers are %q", roles)
	}
	return nil
}

const oneLeader = "leader, standby, standby"

// awaitLeader returns the roles of the live pollers once they are as they should be, or it has given up.
func (s *site) awaitLeader(ctx context.Context) (roles string) {
	await(ctx, 30*time.Second, func() bool {
		err := s.db.GetContext(ctx, &roles, `SELECT coalesce(string_agg(role, ', ' ORDER BY role), 'none') FROM presstime.pollers`)
		return err == nil && roles == oneLeader
	})
	return roles
}

func (s *site) close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

// await reports whether cond came to hold in time.
func await(ctx context.Context, patience time.Duration, cond func() bool) bool {
	for deadline := time.Now().Add(patience); !cond(); {
		if time.Now().After(deadline) || !sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
	return true
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

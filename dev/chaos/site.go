package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/etcd"
)

// site is a whole installation, with its destinations.
type site struct {
	dir      string
	clock    *pgtest.Clock // nil leaves PostgreSQL the machine's own
	hosts    [2]string     // of the primary and its standby, which change places
	primary  atomic.Pointer[primary]
	thief    *replyThief
	etcd     *etcd.Cluster // nil if the run has none
	receiver *receiver
	folder   *folder
	replicas []*replica
	once     *pollerLog
	editions editions
	troubles troubles
	closers  []func() error
}

// startSite keeps its files in dir. The caller closes the site, after an error too.
func startSite(ctx context.Context, dir string, clock *pgtest.Clock, election string) (*site, error) {
	s := &site{dir: dir, clock: clock}
	steps := []func(context.Context) error{s.build, s.startDatabase, s.startServices}
	if election != byDatabase {
		steps = append(steps, s.startEtcd)
	}
	for _, step := range append(steps, s.startReplicas) {
		if err := step(ctx); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *site) build(ctx context.Context) error { return pgtest.Build(ctx, s.dir, "./cmd/poller") }

// command runs the poller as an operator would, straight to the primary.
func (s *site) command(args ...string) error {
	process, err := pgtest.Command{
		Path: filepath.Join(s.dir, "poller"), Args: args, Env: []string{"PRESSTIME_DATABASE_URL=" + s.primary.Load().URL(databaseName)},
	}.Start()
	if err != nil {
		return err
	}
	if err = process.Wait(); err != nil {
		return fmt.Errorf("poller %s: %w\n%s", args[0], err, process.Output())
	}
	return nil
}

func (s *site) startServices(context.Context) (err error) {
	s.thief = newReplyThief(&s.troubles)
	s.closers = append(s.closers, s.thief.close)
	if s.receiver, err = startReceiver(); err != nil {
		return err
	}
	s.closers = append(s.closers, s.receiver.close)
	s.editions.hooks = "http://" + s.receiver.front.Addr()
	s.folder, err = newFolder(s.dir)
	return err
}

func (s *site) startEtcd(context.Context) (err error) {
	if s.etcd, err = etcd.Start(etcd.Options{Members: 3}); err == nil {
		s.closers = append(s.closers, s.etcd.Close)
	}
	return err
}

func (s *site) startReplicas(ctx context.Context) (err error) {
	if s.once, err = s.addLog("once"); err != nil {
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
		err := s.db().GetContext(ctx, &roles, `SELECT coalesce(string_agg(role, ', ' ORDER BY role), 'none') FROM presstime.pollers`)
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

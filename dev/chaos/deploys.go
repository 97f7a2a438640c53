package main

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// deployKinds change the files. All but the first leave processes with files that differ, and no heal evens them out.
var deployKinds = []faultKind{
	{"reload of every replica", "files", false, func(s *site, _ fault, _ *replica) (func() error, error) {
		return nothingToHeal, reloadAll(s.replicas, s.editions.next())
	}},
	{"reload of the leader", "leader's file", false, func(s *site, _ fault, r *replica) (func() error, error) {
		return nothingToHeal, s.worker(context.Background(), r).reload(s.editions.next())
	}},
	{"reload of a standby", "standby's file", false, func(s *site, f fault, r *replica) (func() error, error) {
		leader := slices.Index(s.replicas, s.worker(context.Background(), r))
		return nothingToHeal, s.replicas[(leader+1+f.pick%2)%len(s.replicas)].reload(s.editions.next())
	}},
	{"reload with the file before", "leader's file", false, func(s *site, f fault, r *replica) (func() error, error) {
		leader := s.worker(context.Background(), r)
		if f.pick%2 == 0 {
			return nothingToHeal, reloadAll(s.replicas, leader.formerEdition())
		}
		return nothingToHeal, leader.reload(leader.formerEdition())
	}},
	reloadAndLoss,
	{"aborted rollout", "process", true, func(s *site, _ fault, r *replica) (func() error, error) {
		return func() error { return r.restart(r.formerEdition()) }, r.restart(s.editions.next())
	}},
	{"poller once with another file", "once", false, func(s *site, _ fault, _ *replica) (func() error, error) {
		return s.startOnce(s.editions.next())
	}},
}

// reloadAndLoss takes away the only replica that has the file in force, so that a stale one wins the election.
var reloadAndLoss = faultKind{"reload, then SIGKILL or SIGSTOP", "process", true, func(s *site, f fault, r *replica) (func() error, error) {
	if err := r.reload(s.editions.next()); err != nil {
		return nil, err
	}
	time.Sleep(time.Duration(f.pick/2) * time.Millisecond) // now and then only a part of the file is in force by then
	if f.pick%2 == 0 {
		return r.start, r.kill()
	}
	return func() error { return r.signal(syscall.SIGCONT) }, r.signal(syscall.SIGSTOP)
}}

// leaveEtcd ends the first half of a run with both elections. Every replica starts again with no etcd, and with the same file.
var leaveEtcd = faultKind{"restart with no etcd", "all", false, func(s *site, _ fault, _ *replica) (func() error, error) {
	ctx, began, edition := context.Background(), time.Now(), s.editions.next()
	if roles := s.awaitLeader(ctx); roles != oneLeader {
		return nil, fmt.Errorf("after the faults with etcd, the live pollers are %q", roles)
	}
	s.etcd.Stop()
	for _, r := range s.replicas {
		if err := r.kill(); err != nil {
			return nil, err
		}
	}
	for _, r := range s.replicas {
		r.command.Args = r.command.Args[:slices.Index(r.command.Args, "--etcd-endpoints")]
		if err := r.restart(edition); err != nil {
			return nil, err
		}
	}
	time.Sleep(2 * time.Second) // or the rows of the killed processes would pass for those of the new
	roles := s.awaitLeader(ctx)
	for _, r := range s.replicas {
		s.troubles.note("restart with no etcd", r.id, began)
	}
	if roles != oneLeader {
		return nil, fmt.Errorf("with no etcd, the live pollers are %q", roles)
	}
	return nothingToHeal, nil
}}

func reloadAll(replicas []*replica, edition int) error {
	var signals errgroup.Group
	for _, r := range replicas {
		signals.Go(func() error { return r.reload(edition) })
	}
	return signals.Wait()
}

// startOnce runs `poller once` straight to the primary. It exits 1 if it meets a fault or is stopped, and that is in order.
func (s *site) startOnce(edition int) (stop func() error, err error) {
	command := s.pollerCommand("once", s.once, s.primary.Load().URL(databaseName)+"&application_name="+s.once.client)
	s.once.given(edition)
	if err := s.editions.write(s.configPath(s.once.client), edition); err != nil {
		return nil, err
	}
	process, err := command.Start()
	if err != nil {
		return nil, err
	}
	var ending errgroup.Group
	ending.Go(func() error {
		state := process.State()
		if s.once.exited(); state.ExitCode() > 1 {
			return fmt.Errorf("poller once ended with %s", state)
		}
		return nil
	})
	return func() error {
		_ = process.Stop()
		return ending.Wait()
	}, nil
}

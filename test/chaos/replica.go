package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/presstime/presstime/pkg/devstack"
)

// replica is a `poller run`, with paths of its own to the database and to each member of etcd.
type replica struct {
	id       string
	command  devstack.Command
	process  *devstack.Process // nil while killed
	database *devstack.Proxy
	etcd     []*devstack.Proxy
}

func (s *site) addReplica(id string) error {
	r := &replica{id: id}
	log, err := os.Create(filepath.Join(s.dir, "poller-"+id+".log"))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, log.Close)
	if r.database, err = s.addProxy(s.thief.addr()); err != nil {
		return err
	}
	var endpoints []string
	for _, member := range s.etcd.Endpoints() {
		proxy, err := s.addProxy(strings.TrimPrefix(member, "http://"))
		if err != nil {
			return err
		}
		r.etcd, endpoints = append(r.etcd, proxy), append(endpoints, proxy.Addr())
	}
	r.command = devstack.Command{
		Path: filepath.Join(s.dir, "poller"),
		// Small batches make a burst a drain by several statements, and few attempts park bad rows soon.
		Args: []string{
			"run", "--id", id, "--config", filepath.Join(s.dir, "presstime.yaml"), "--etcd-endpoints", strings.Join(endpoints, ","),
			"--batch-size", "20", "--max-attempts", "3", "--retry-backoff", "250ms",
		},
		Env: []string{
			"PRESSTIME_DATABASE_URL=" + strings.Replace(s.postgres.URL(databaseName), s.postgres.Addr(), r.database.Addr(), 1),
			"CHAOS_PAGES=" + s.folder.link,
			"CHAOS_PARTNER=" + s.receiver.url(partnerPath),
			"CHAOS_DEAD=" + s.receiver.url(deadPath),
			"CHAOS_SECRET=" + s.receiver.secret,
		},
		Output: log,
	}
	s.replicas, s.closers = append(s.replicas, r), append(s.closers, r.kill)
	return r.start()
}

func (s *site) addProxy(target string) (*devstack.Proxy, error) {
	proxy, err := devstack.NewProxy(target)
	if err == nil {
		s.closers = append(s.closers, func() error { proxy.Close(); return nil })
	}
	return proxy, err
}

func (r *replica) start() (err error) {
	r.process, err = r.command.Start()
	return err
}

// kill fails if the poller had ended by itself: no fault gives it cause to.
func (r *replica) kill() error {
	process := r.process
	if process == nil {
		return nil
	}
	r.process = nil
	if err := process.Signal(syscall.SIGKILL); err != nil {
		return err
	}
	if state := process.State(); state.Exited() {
		return fmt.Errorf("poller %s ended by itself, with %s", r.id, state)
	}
	return nil
}

func (r *replica) signal(signal syscall.Signal) error {
	if r.process == nil {
		return errors.New("poller " + r.id + " is not running")
	}
	return r.process.Signal(signal)
}

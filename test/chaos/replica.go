package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/presstime/presstime/pkg/devstack"
)

// replica is a `poller run`, with paths of its own to the database and to each member of etcd.
type replica struct {
	id       string
	command  devstack.Command
	log      *os.File
	database []*devstack.Proxy // to each of the two hosts
	etcd     []*devstack.Proxy

	mu        sync.Mutex
	process   *devstack.Process // nil while killed
	logOffset int64             // where this process began to write
}

func (s *site) addReplica(id string) error {
	log, err := os.Create(filepath.Join(s.dir, "poller-"+id+".log"))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, log.Close)
	r := &replica{id: id, log: log}
	for _, host := range s.hosts {
		addr, err := s.thief.listen(id, host)
		if err != nil {
			return err
		}
		proxy, err := s.addProxy(addr)
		if err != nil {
			return err
		}
		r.database = append(r.database, proxy)
	}
	databaseURL, err := s.twoHostURL(id, r.database)
	if err != nil {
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
			"run", "--id", id, "--config", s.configPath(), "--etcd-endpoints", strings.Join(endpoints, ","),
			"--batch-size", "20", "--max-attempts", "3", "--retry-backoff", "250ms",
		},
		Env: []string{
			"PRESSTIME_DATABASE_URL=" + databaseURL,
			"CHAOS_PAGES=" + s.folder.link,
			"CHAOS_HOOKS=http://" + s.receiver.front.Addr(),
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
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.logOffset, err = r.log.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	r.process, err = r.command.Start()
	return err
}

// kill fails if the poller had ended by itself: no fault gives it cause to.
func (r *replica) kill() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	process := r.process
	if process == nil {
		return nil
	}
	r.process = nil
	if err := process.Signal(syscall.SIGKILL); err != nil {
		return err
	}
	if state := process.State(); state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		return fmt.Errorf("poller %s ended by itself, with %s", r.id, state)
	}
	return nil
}

func (r *replica) signal(signal syscall.Signal) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process == nil {
		return errors.New("poller " + r.id + " is not running")
	}
	return r.process.Signal(signal)
}

// hangUp sends SIGHUP, once the poller has logged a line and so is ready for it. One that is killed reads the file when it starts.
func (r *replica) hangUp() (err error) {
	if !await(context.Background(), recovery, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.process == nil {
			return true
		}
		var offset int64
		if offset, err = r.log.Seek(0, io.SeekCurrent); offset > r.logOffset {
			err = r.process.Signal(syscall.SIGHUP)
		}
		return offset > r.logOffset
	}) {
		return errors.Join(errors.New("poller "+r.id+" has logged nothing since its start"), err)
	}
	return err
}

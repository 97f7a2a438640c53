package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/presstime/presstime/pkg/pgtest"
)

// replica is a `poller run`, with paths of its own to the database and to each member of etcd.
type replica struct {
	id       string
	command  pgtest.Command
	log      *pollerLog
	write    func(edition int) error // its file
	database []*pgtest.Proxy         // to each of the two hosts
	etcd     []*pgtest.Proxy

	mu              sync.Mutex
	process         *pgtest.Process // nil while killed
	edition, former int             // of its file, and of the one before
}

func (s *site) addReplica(id string) error {
	log, err := s.addLog(id)
	if err != nil {
		return err
	}
	r := &replica{id: id, log: log, write: func(edition int) error { return s.editions.write(s.configPath(id), edition) }}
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
	r.command = s.pollerCommand("run", log, databaseURL)
	if s.etcd != nil {
		var endpoints []string
		for _, member := range s.etcd.Endpoints() {
			proxy, err := s.addProxy(strings.TrimPrefix(member, "http://"))
			if err != nil {
				return err
			}
			r.etcd, endpoints = append(r.etcd, proxy), append(endpoints, proxy.Addr())
		}
		r.command.Args = append(r.command.Args, "--etcd-endpoints", strings.Join(endpoints, ","))
	}
	s.replicas, s.closers = append(s.replicas, r), append(s.closers, r.kill)
	return r.restart(0)
}

func (s *site) configPath(id string) string { return filepath.Join(s.dir, "presstime-"+id+".yaml") }

func (s *site) addLog(id string) (*pollerLog, error) {
	file, err := os.Create(filepath.Join(s.dir, "poller-"+id+".log"))
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, file.Close)
	return &pollerLog{client: id, file: file}, nil
}

// pollerCommand is `poller run` or `poller once`, with a file of its own.
func (s *site) pollerCommand(verb string, log *pollerLog, databaseURL string) pgtest.Command {
	return pgtest.Command{
		Path: filepath.Join(s.dir, "poller"),
		// Small batches make a burst a drain by several statements, and few attempts park bad rows soon.
		Args: []string{
			verb, "--id", log.client, "--config", s.configPath(log.client), "--log-format", "json",
			"--batch-size", "20", "--max-attempts", "3", "--retry-backoff", "250ms",
		},
		Env: []string{
			"PRESSTIME_DATABASE_URL=" + databaseURL,
			"CHAOS_PAGES=" + s.folder.link,
			"CHAOS_POLLER=" + log.client,
			"CHAOS_SECRET=" + s.receiver.secret,
		},
		Output: log,
	}
}

func (s *site) addProxy(target string) (*pgtest.Proxy, error) {
	proxy, err := pgtest.NewProxy(target)
	if err == nil {
		s.closers = append(s.closers, func() error { proxy.Close(); return nil })
	}
	return proxy, err
}

func (r *replica) start() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log.given(r.edition)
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
	defer r.log.exited()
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

func (r *replica) restart(edition int) error {
	if err := r.kill(); err != nil {
		return err
	}
	if err := r.reload(edition); err != nil {
		return err
	}
	return r.start()
}

// reload changes the file and sends SIGHUP, once the poller has logged a line and so is ready for it.
// One that is killed reads the file when it starts.
func (r *replica) reload(edition int) (err error) {
	if !await(context.Background(), recovery, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.process != nil {
			if !r.log.hasSpoken() {
				return false
			}
			r.log.given(edition)
		}
		r.edition, r.former = edition, r.edition
		if err = r.write(edition); err == nil && r.process != nil {
			err = r.process.Signal(syscall.SIGHUP)
		}
		return true
	}) {
		return errors.New("poller " + r.id + " has logged nothing since its start")
	}
	return err
}

func (r *replica) formerEdition() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.former
}

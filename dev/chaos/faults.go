package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"syscall"

	"github.com/presstime/presstime/pkg/pgtest"
)

// faultKind is one way to break the site. Faults of different parts overlap; those of one part take turns.
type faultKind struct {
	name       string
	part       string
	perReplica bool
	inject     func(s *site, f fault, r *replica) (heal func() error, err error)
}

var (
	kill = faultKind{"SIGKILL of a poller", "process", true, func(s *site, _ fault, r *replica) (func() error, error) {
		s.folder.awaitWriter()
		return r.start, r.kill()
	}}
	freeze = faultKind{"SIGSTOP of a poller", "process", true, func(s *site, _ fault, r *replica) (func() error, error) {
		s.folder.awaitWriter()
		return func() error { return r.signal(syscall.SIGCONT) }, r.signal(syscall.SIGSTOP)
	}}
	silentPath = faultKind{"silent path to PostgreSQL", "database path", true, func(_ *site, _ fault, r *replica) (func() error, error) {
		return breakPaths((*pgtest.Proxy).Silence, r.database...), nil
	}}
	silentConnection = faultKind{"connection silent for good", "replies", false, func(s *site, f fault, _ *replica) (func() error, error) {
		kinds := writes
		if f.alone {
			kinds = jobWrites
		}
		s.thief.want(goSilent, kinds[f.pick%len(kinds)])
		return nothingToHeal, s.awaitTheft()
	}}
	jump = faultKind{"jump of the clock", hitPostgres, false, func(s *site, f fault, _ *replica) (func() error, error) {
		offset := clockJump
		if f.pick%3 == 0 {
			offset = -offset
		}
		return s.putClockRight, s.clock.Set(offset)
	}}
)

// loneKinds come in this order with no other fault. The first four hit the leader, and make the cases of the rule on-time.
var loneKinds = []faultKind{
	kill.alone(), freeze.alone(), silentPath.alone(), silentConnection.alone(),
	{"promotion of a lagging standby", hitPostgres, false, func(s *site, f fault, _ *replica) (func() error, error) {
		return s.promoteLagging(f)
	}},
}

func (k faultKind) alone() faultKind {
	k.name += ", alone"
	return k
}

// faultKinds make up a round.
var faultKinds = slices.Concat(outageKinds, etcdKinds, deployKinds)

var etcdKinds = []faultKind{
	{"silent path to etcd", "etcd path", true, func(_ *site, _ fault, r *replica) (func() error, error) {
		return breakPaths((*pgtest.Proxy).Silence, r.etcd...), nil
	}},
	{"etcd without quorum", "etcd", false, func(s *site, f fault, _ *replica) (func() error, error) {
		s.etcd.Stop(f.pick%3, (f.pick+1)%3)
		return func() error { return s.etcd.Start() }, nil
	}},
	{"etcd wiped", "etcd", false, func(s *site, _ fault, _ *replica) (func() error, error) {
		s.etcd.Stop()
		return func() error { return s.etcd.StartEmpty() }, nil
	}},
}

func (k faultKind) needsEtcd() bool {
	return slices.ContainsFunc(etcdKinds, func(other faultKind) bool { return other.name == k.name })
}

var outageKinds = []faultKind{
	kill, freeze, silentPath, silentConnection, jump,
	{"lost replies to commits", "replies", false, func(s *site, _ fault, _ *replica) (func() error, error) {
		s.thief.want(hangUp, writes...)
		return s.awaitTheft, nil
	}},
	{"PostgreSQL crash", hitPostgres, false, func(s *site, _ fault, _ *replica) (func() error, error) {
		return s.primary.Load().Start, s.primary.Load().Crash()
	}},
	{"PostgreSQL read-only", hitPostgres, false, func(s *site, _ fault, _ *replica) (func() error, error) {
		return func() error { return s.setReadOnly("off") }, s.setReadOnly("on")
	}},
	{"promotion of a synchronous standby", hitPostgres, false, func(s *site, f fault, _ *replica) (func() error, error) {
		return s.promoteSynchronous(f)
	}},
	{"webhook slow", "webhook speed", false, func(s *site, _ fault, _ *replica) (func() error, error) {
		s.receiver.slow.Store(true)
		return func() error { s.receiver.slow.Store(false); return nil }, nil
	}},
	{"webhook down", "webhook path", false, func(s *site, f fault, _ *replica) (func() error, error) {
		ways := []func(*pgtest.Proxy){(*pgtest.Proxy).Cut, (*pgtest.Proxy).LoseReplies, (*pgtest.Proxy).Silence}
		return breakPaths(ways[f.pick%len(ways)], s.receiver.front), nil
	}},
	{"webhook refusing", "webhook status", false, func(s *site, f fault, _ *replica) (func() error, error) {
		statuses := []int32{http.StatusUnauthorized, http.StatusNotFound, http.StatusTooManyRequests, http.StatusServiceUnavailable}
		s.receiver.outage.Store(statuses[f.pick%len(statuses)])
		return func() error { s.receiver.outage.Store(0); return nil }, nil
	}},
	{"pages folder down", "folder", false, func(s *site, _ fault, _ *replica) (func() error, error) {
		return func() error { return s.folder.point(s.folder.dir) }, s.folder.point(s.folder.file)
	}},
}

func nothingToHeal() error { return nil }

func breakPaths(how func(*pgtest.Proxy), paths ...*pgtest.Proxy) (heal func() error) {
	for _, path := range paths {
		how(path)
	}
	return func() error {
		for _, path := range paths {
			path.Restore()
		}
		return nil
	}
}

// awaitTheft lets the fault last until it has hit every kind of write that it is after, as other
// faults may be holding some up.
func (s *site) awaitTheft() error {
	if !await(context.Background(), recovery, func() bool { return !slices.ContainsFunc(writes, s.thief.wants) }) {
		missed := slices.DeleteFunc(slices.Clone(writes), func(kind string) bool { return !s.thief.wants(kind) })
		return fmt.Errorf("for %s, no write of these kinds has committed: %q", recovery, missed)
	}
	return nil
}

package main

import (
	"log"
	"strings"
	"syscall"
	"time"

	"github.com/presstime/presstime/pkg/devstack"
	"github.com/presstime/presstime/pkg/devstack/etcd"
)

// replicas are a leader, which reaches the database through a proxy, and two standbys.
type replicas struct {
	leader *devstack.Process
	path   *devstack.Proxy
	etcd   *etcd.Cluster
}

func measureFailover(b *bench) {
	for _, fault := range []struct {
		name   string
		target time.Duration
		inject func(replicas)
	}{
		{"SIGTERM of the leader", 500 * time.Millisecond, func(r replicas) { check(r.leader.Signal(syscall.SIGTERM)) }},
		{"SIGKILL of the leader", 4500 * time.Millisecond, func(r replicas) { check(r.leader.Signal(syscall.SIGKILL)) }},
		{"SIGSTOP of the leader", 4500 * time.Millisecond, func(r replicas) { check(r.leader.Signal(syscall.SIGSTOP)) }},
		{"etcd down", 6 * time.Second, func(r replicas) { r.etcd.Stop() }},
		{"the leader's path to the database silent", 10 * time.Second, func(r replicas) { r.path.Silence() }},
	} {
		// The faults fall at different points between two renewals of the lease.
		var worst float64
		for _, after := range []time.Duration{1300 * time.Millisecond, 1630 * time.Millisecond, 1960 * time.Millisecond} {
			worst = max(worst, b.failover(after, fault.inject))
		}
		atMost(fault.name+": the latest article of 3 runs", worst, milliseconds(fault.target), "ms")
	}
}

// failover injects a fault into a stream of 50 articles a second, and returns the worst lateness.
func (b *bench) failover(after time.Duration, inject func(replicas)) float64 {
	s := b.newSite()
	r := replicas{etcd: must(etcd.Start(etcd.Options{Members: 1})), path: must(devstack.NewProxy(b.postgres.Addr()))}
	endpoints := "--etcd-endpoints=" + strings.Join(r.etcd.Endpoints(), ",")
	r.leader = s.run("--id=a", endpoints, "--database-url="+r.path.Reroute(s.url))
	s.start("poller", "run", "--id=b", endpoints)
	s.start("poller", "run", "--id=c", endpoints)
	s.await(`SELECT count(*) = 2 FROM presstime.pollers WHERE role = 'standby'`)

	const n = 200
	articles := s.stream(1, n, 4*time.Second)
	s.sleep(after)
	if s.number(`SELECT count(*) FROM presstime.history WHERE poller <> 'a'`) > 0 {
		log.Fatal("a standby was scanning before the fault")
	}
	inject(r)
	late := s.lateness(articles)
	r.path.Restore()
	s.mustHave(n)
	s.drop()
	r.path.Close()
	check(r.etcd.Close())
	return percentile(late, 1)
}

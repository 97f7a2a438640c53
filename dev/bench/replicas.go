package main

import (
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/etcd"
)

const everyKind = `
deadlines:
  orders: {table: orders, where: open, due: due, set: open = false}
schedules:
  tick: {cron: "* * * * * *", missed: all, sql: SELECT 1}
`

// replicas are the leader a, which reaches the database through a proxy, and the standbys b and c.
type replicas struct {
	*site
	leader *pgtest.Process
	path   *pgtest.Proxy
	etcd   *etcd.Cluster
}

// election is through etcd, with a leader that stays, unless it says otherwise.
type election struct {
	noEtcd    bool
	leaderFor time.Duration
}

// newReplicas gives them a rule, a schedule and any more configuration.
func (b *bench) newReplicas(more string, e election) replicas {
	r := replicas{site: b.newSite(), etcd: must(etcd.Start(etcd.Options{Members: 1})), path: must(pgtest.NewProxy(b.postgres.Addr()))}
	r.exec(`CREATE TABLE orders (id int PRIMARY KEY, open boolean, due timestamptz); CREATE INDEX ON orders (due) WHERE open`)
	endpoints, config := "--etcd-endpoints="+strings.Join(r.etcd.Endpoints(), ","), "--config="+r.file("presstime.yaml", everyKind+more)
	if e.noEtcd {
		endpoints = "--etcd-endpoints="
	}
	r.leader = r.run("--id=a", endpoints, config, "--database-url="+r.path.Reroute(r.url), "--for="+e.leaderFor.String())
	r.start("poller", "run", "--id=b", endpoints, config)
	r.start("poller", "run", "--id=c", endpoints, config)
	r.await(`SELECT count(*) = 2 FROM presstime.pollers WHERE role = 'standby'`)
	return r
}

func (r replicas) close() {
	r.path.Drop()
	r.drop()
	r.path.Close()
	check(r.etcd.Close())
}

// streamEveryKind has 50 articles, 20 orders, 5 takedowns and 2 releases fall due each second, from two seconds on.
// It returns how many articles that publishes.
func (r replicas) streamEveryKind(over time.Duration) int {
	n := int(over.Seconds())
	r.approve(1, 5*n, `now() - interval '1 hour'`)
	r.await(`NOT EXISTS (SELECT FROM wm_news WHERE status <> 9)`)
	r.approve(1_000_001, 2*n, `now() + interval '1 day'`)
	r.exec(`CREATE TABLE start AS SELECT now() + interval '2 seconds' AS at`)
	r.approve(2_000_001, 50*n, `(TABLE start) + (i - 2000001) * interval '20013 microseconds'`)
	r.exec(`INSERT INTO orders SELECT i, true, at + i * interval '50017 microseconds' FROM start, generate_series(0, 20 * $1 - 1) i`, n)
	r.exec(`SELECT presstime.schedule_takedown(i + 1, at + i * interval '200019 microseconds') FROM start, generate_series(0, 5 * $1 - 1) i`, n)
	r.exec(`SELECT presstime.create_release('Bench', at + i * interval '500023 microseconds', ARRAY[1000001 + i::bigint])
	        FROM start, generate_series(0, 2 * $1 - 1) i`, n)
	return 57 * n
}

// sleepUntil sleeps until so long after the first job of the stream.
func (r replicas) sleepUntil(after time.Duration) {
	r.sleep(after + time.Duration(r.number(`SELECT extract(epoch FROM at - now()) FROM start`)*float64(time.Second)))
}

func (r replicas) awaitStream(over time.Duration) {
	r.sleepUntil(over)
	r.await(`NOT EXISTS (SELECT FROM presstime.jobs WHERE due_at < (TABLE start) + $1 * interval '1 second' OR kind <> 'schedule:tick')
	         AND NOT EXISTS (SELECT FROM orders WHERE open)`, over.Seconds())
}

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/pgtest/etcd"
	"github.com/presstime/presstime/sql/examples"
)

func measureIdle(b *bench) {
	b.withStatementCounts()
	s := b.newSite()
	s.exec(examples.Tables)
	cluster := must(etcd.Start(etcd.Options{Members: 1}))
	defer func() { check(cluster.Close()) }()
	sink := fmt.Sprintf("sinks:\n  site: {type: pages, dir: %q, base_url: \"http://127.0.0.1\"}\n", filepath.Dir(s.file("index.html", "")))
	config := s.file("presstime.yaml", sink+examples.Rules)
	for _, id := range []string{"a", "b", "c"} {
		s.run("--id="+id, "--config="+config, "--etcd-endpoints="+strings.Join(cluster.Endpoints(), ","))
	}
	s.await(`SELECT count(*) = 3 FROM presstime.pollers`)
	statements, busy := s.idleCost(10 * time.Second)
	atMost("three replicas, the example rules and a pages sink", statements, 25, "statements/s")
	note("their cost", busy, "ms of server time a second")
	s.drop()
}

// withStatementCounts must be called before the first site.
func (b *bench) withStatementCounts() {
	b.settings = []string{"shared_preload_libraries=pg_stat_statements", "pg_stat_statements.track_planning=on"}
}

// idleCost is the statements a second, and the server's milliseconds in them, over a period.
func (s *site) idleCost(period time.Duration) (statements, busy float64) {
	s.exec(`CREATE EXTENSION IF NOT EXISTS pg_stat_statements`)
	s.sleep(period / 3) // for the work of starting to end
	s.exec(`SELECT pg_stat_statements_reset()`)
	s.sleep(period)
	check(s.db.QueryRowContext(s.ctx, `
		SELECT sum(calls) / $1::float8, sum(total_plan_time + total_exec_time) / $1::float8
		FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_statements%'`, period.Seconds()).Scan(&statements, &busy))
	return statements, busy
}

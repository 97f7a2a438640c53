package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/presstime/presstime/pkg/devstack/etcd"
	"github.com/presstime/presstime/sql/examples"
)

var _ = scenario("idle", func(b *bench) {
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
	statements, busy := s.idleCost()
	atMost("three replicas, the example rules and a pages sink", statements, 20, "statements/s")
	note("their cost", busy, "ms of server time a second")
	s.drop()
})

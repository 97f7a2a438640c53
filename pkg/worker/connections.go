package worker

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	defaultConnections = 20

	// manyRules is from how many on their polls get a connection of their own.
	manyRules = 20
)

// pools divide a poller's connections, so that no sort of work can take those of another.
type pools struct {
	heartbeat, publish, takedown *pg.DB
	deadlines, polls, schedules  *pg.DB // configured SQL runs on these, and on no other
	hints                        *pg.DB // stands for the connection that listens
	shared                       *pg.DB // deliveries, the clean-up, probes and the rest
}

// newPools connects to nothing. Closing db closes them all.
func newPools(db *pg.DB) pools {
	p := pools{heartbeat: db.NewPool(), publish: db.NewPool(), takedown: db.NewPool(), deadlines: db.NewPool(), polls: db.NewPool(), schedules: db.NewPool(), hints: db.NewPool(), shared: db}
	p.resize(shares{shared: 2}) // until the database has said what work there is
	return p
}

// demand is the work that a poller's connections are for.
type demand struct {
	limit                          *int // nil is the default
	workers                        int
	articles, deadlines, schedules bool
	manyRules, directURL           bool
}

func (d demand) with(cfg config) demand {
	d.deadlines, d.schedules = len(cfg.Rules.Deadlines) > 0, len(cfg.Rules.Schedules) > 0
	d.manyRules = len(cfg.Rules.Deadlines) >= manyRules
	return d
}

// shares has a number of connections for each pool, and for the watchdogs of pkg/pg, which have no pool.
type shares struct{ heartbeat, publish, takedown, deadlines, polls, schedules, hints, shared, watchdogs int }

func (s shares) total() int {
	return s.heartbeat + s.publish + s.takedown + s.deadlines + s.polls + s.schedules + s.hints + s.shared + s.watchdogs
}

// divide gives each pool the least that it can work with. Room for the watchdogs comes next. Articles then get some more, so that
// neither a backlog nor a slow retry delays one that falls due. One listens for hints, and the other pools split the rest.
func (d demand) divide() (shares, error) {
	const forPunctualAndRetries, forAllButPublishing = 2, 12
	limit := max(defaultConnections, d.workers+forPunctualAndRetries+forAllButPublishing)
	if d.limit != nil {
		limit = *d.limit
	}

	s := shares{heartbeat: 1, shared: 1}
	reserved := []*int{&s.watchdogs}
	if d.directURL && d.schedules {
		reserved = append(reserved, &s.watchdogs)
	}
	var splitting []*int
	if d.articles {
		s.publish, s.takedown = d.workers, 1
		reserved = append(reserved, &s.publish, &s.takedown, &s.publish)
	}
	reserved = append(reserved, &s.hints)
	if d.schedules {
		s.schedules, splitting = 1, append(splitting, &s.schedules)
	}
	if d.deadlines {
		s.deadlines, splitting = 1, append(splitting, &s.deadlines)
	}
	splitting = append(splitting, &s.shared)

	spare := limit - s.total()
	if spare < 0 {
		return s, fmt.Errorf("%w with --max-connections %d: this work needs at least %d; raise it, or lower --workers", pg.ErrSetup, limit, s.total())
	}
	for i := range spare {
		if i < len(reserved) {
			*reserved[i]++
		} else {
			*splitting[(i-len(reserved))%len(splitting)]++
		}
	}
	if d.manyRules && s.deadlines > 2 {
		s.deadlines, s.polls = s.deadlines-1, 1
	}
	return s, nil
}

// resize has each pool keep its connections open, so that many idle tasks cause no reconnecting.
func (p pools) resize(s shares) {
	for db, size := range map[*pg.DB]int{
		p.heartbeat: s.heartbeat, p.publish: s.publish, p.takedown: s.takedown, p.deadlines: s.deadlines, p.schedules: s.schedules, p.shared: s.shared,
	} {
		if size > 0 { // a pool with no work never connects
			db.SetMaxOpenConns(size)
		}
		db.SetMaxIdleConns(size)
	}
	p.hints.SetMaxOpenConns(s.hints)
	p.polls.SetMaxOpenConns(s.polls)
	p.polls.SetMaxIdleConns(s.polls)
}

var (
	connectionsInUse = prometheus.NewDesc("presstime_connections_in_use", "Connections that have a statement under way.", []string{"pool"}, nil)
	connectionWaits  = prometheus.NewDesc("presstime_connection_waits_total", "Statements that found no connection free.", []string{"pool"}, nil)
	connectionWait   = prometheus.NewDesc("presstime_connection_wait_seconds_total", "The time that those statements waited.", []string{"pool"}, nil)
)

// Describe implements prometheus.Collector.
func (pools) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{connectionsInUse, connectionWaits, connectionWait} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (p pools) Collect(out chan<- prometheus.Metric) {
	for name, db := range map[string]*pg.DB{
		"heartbeat": p.heartbeat, "publish": p.publish, "takedown": p.takedown, "deadlines": p.deadlines, "polls": p.polls, "schedules": p.schedules, "shared": p.shared,
	} {
		stats := db.Stats()
		if stats.MaxOpenConnections == 0 {
			continue
		}
		out <- prometheus.MustNewConstMetric(connectionsInUse, prometheus.GaugeValue, float64(stats.InUse), name)
		out <- prometheus.MustNewConstMetric(connectionWaits, prometheus.CounterValue, float64(stats.WaitCount), name)
		out <- prometheus.MustNewConstMetric(connectionWait, prometheus.CounterValue, stats.WaitDuration.Seconds(), name)
	}
}

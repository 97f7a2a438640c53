package ops

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// freshFor is how long one reading serves, so that no number of scrapes can load the database.
const freshFor = time.Second

var (
	databaseUp    = prometheus.NewDesc("presstime_database_up", "1 if the dashboard could be read. While it is 0, the series that come from it are absent.", nil, nil)
	backlogJobs   = prometheus.NewDesc("presstime_backlog_jobs", "Jobs not yet done, in the whole installation.", []string{"kind", "state"}, nil)
	oldestOverdue = prometheus.NewDesc("presstime_oldest_overdue_seconds", "How long the oldest due or retrying job has waited.", []string{"kind"}, nil)
	paused        = prometheus.NewDesc("presstime_paused", "1 while the kind is paused.", []string{"kind"}, nil)
	paced         = prometheus.NewDesc("presstime_paced", "1 while a rule's pace is holding its due rows back.", []string{"kind"}, nil)
	unattended    = prometheus.NewDesc("presstime_unattended", "1 if pollers are at work, and none of them has the kind as it is in force.", []string{"kind"}, nil)
	differs       = prometheus.NewDesc("presstime_differs", "1 while the file of a live poller does not have the definition in force.", []string{"kind"}, nil)
	stillPublic   = prometheus.NewDesc("presstime_still_public_seconds", "How long the oldest hidden article has waited for a pages or search sink to remove it.", []string{"kind"}, nil)
	missedNews    = prometheus.NewDesc("presstime_missed_news", "News whose time came while it was in review, and that nobody has acted on.", nil, nil)
	clockFaults   = prometheus.NewDesc("presstime_clock_faults", "Schedules and reminders that stand still, as they moved on while the database's clock was ahead.", nil, nil)
	livePollers   = prometheus.NewDesc("presstime_pollers", "Live replicas, by their heartbeats in the database.", []string{"role"}, nil)
)

// backlog reads the views when it is scraped, so every process reports the whole installation.
type backlog struct {
	db      *pg.DB
	started *atomic.Bool

	mu     sync.Mutex
	readAt time.Time
	status reading
	up     bool
}

type reading struct {
	Status

	removals    []removalWait
	clockFaults int
}

type removalWait struct {
	Kind    engine.Kind `db:"kind"`
	Seconds float64     `db:"seconds"`
}

const removalWaitsSQL = `
	SET LOCAL jit = off; SET LOCAL enable_sort = off;
	SELECT kind, coalesce((SELECT greatest(extract(epoch FROM now() - since), 0) FROM presstime.still_public p WHERE p.kind = k.kind ORDER BY since LIMIT 1), 0) AS seconds
	FROM presstime.kind k WHERE keeps_copies`

func (*backlog) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{databaseUp, backlogJobs, oldestOverdue, paused, paced, unattended, differs, stillPublic, missedNews, clockFaults, livePollers} {
		out <- desc
	}
}

func (b *backlog) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	status, up := b.read()
	gauge(databaseUp, oneIf(up))
	if !up {
		return
	}
	for _, k := range status.Kinds {
		gauge(backlogJobs, float64(k.Scheduled), string(k.Kind), "scheduled")
		gauge(backlogJobs, float64(k.Due), string(k.Kind), "due")
		gauge(backlogJobs, float64(k.Running), string(k.Kind), "running")
		gauge(backlogJobs, float64(k.Retrying), string(k.Kind), "retrying")
		gauge(backlogJobs, float64(k.Failed), string(k.Kind), "failed")
		gauge(oldestOverdue, k.OldestOverdueSeconds, string(k.Kind))
		gauge(paused, oneIf(k.Paused), string(k.Kind))
		gauge(paced, oneIf(k.PaceReason != nil), string(k.Kind))
		gauge(unattended, oneIf(k.Unattended && status.AtWork()), string(k.Kind))
		gauge(differs, oneIf(k.DiffersOn != nil), string(k.Kind))
		if k.Kind == engine.Publish {
			gauge(missedNews, float64(k.Missed))
		}
	}
	for _, wait := range status.removals {
		gauge(stillPublic, wait.Seconds, string(wait.Kind))
	}
	gauge(clockFaults, float64(status.clockFaults))
	live := map[string]float64{}
	for _, p := range status.Pollers {
		live[p.Role]++
	}
	for _, role := range roles {
		gauge(livePollers, live[role], role)
	}
}

func (b *backlog) read() (reading, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.started.Load() && time.Since(b.readAt) >= freshFor {
		ctx, cancel := context.WithTimeout(context.Background(), databaseTimeout)
		defer cancel()
		status, err := ReadStatus(ctx, b.db)
		r := reading{Status: status}
		if err == nil {
			err = b.db.SelectContext(ctx, &r.removals, removalWaitsSQL)
		}
		if err == nil {
			err = b.db.GetContext(ctx, &r.clockFaults, `SELECT count(*) FROM presstime.clock_faults`)
		}
		b.status, b.up, b.readAt = r, err == nil, time.Now()
	}
	return b.status, b.up
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

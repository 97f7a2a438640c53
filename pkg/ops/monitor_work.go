package ops

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/presstime/presstime/pkg/engine"
)

var roles = []string{"leader", "standby", "acting"}

// WatchRole adds the series of this replica's role in the election.
func (m *Monitor) WatchRole(current func() string) {
	for _, role := range roles {
		m.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "presstime_role", Help: "1 for the role that this replica has.", ConstLabels: prometheus.Labels{"role": role},
		}, func() float64 { return oneIf(current() == role) }))
	}
}

// Passes is the series of a replica's work.
type Passes struct {
	done, failed, faults *prometheus.CounterVec
	lateness, duration   *prometheus.HistogramVec
}

// WatchPasses adds those series.
func (m *Monitor) WatchPasses() Passes {
	counter := func(name, help string) *prometheus.CounterVec {
		series := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"kind"})
		m.Register(series)
		return series
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		series := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{"kind"})
		m.Register(series)
		return series
	}
	return Passes{
		done:   counter("presstime_jobs_done_total", "Jobs that this replica committed."),
		failed: counter("presstime_jobs_failed_total", "Attempts at a job that failed on this replica."),
		faults: counter("presstime_pass_errors_total", "Passes that could not be made, or found their destination down."),
		lateness: histogram("presstime_lateness_seconds", "From when a job fell due until it was done.",
			.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 3600),
		duration: histogram("presstime_pass_duration_seconds", "How long passes took, idle ones too.",
			.001, .0025, .005, .01, .025, .1, .25, 1, 2.5, 10, 60),
	}
}

// Expect starts the series of kinds at zero, so that a first failure shows as an increase.
func (p Passes) Expect(kinds []engine.Kind) {
	for _, kind := range kinds {
		for _, series := range []*prometheus.CounterVec{p.done, p.failed, p.faults} {
			series.WithLabelValues(string(kind))
		}
		p.lateness.WithLabelValues(string(kind))
		p.duration.WithLabelValues(string(kind))
	}
}

// Observe is an engine.Observer.
func (p Passes) Observe(kind engine.Kind, result engine.Result, took time.Duration, err error) {
	label := string(kind)
	p.done.WithLabelValues(label).Add(float64(result.Done))
	p.failed.WithLabelValues(label).Add(float64(result.Failed))
	p.faults.WithLabelValues(label).Add(oneIf(err != nil || result.Outage != nil))
	p.duration.WithLabelValues(label).Observe(took.Seconds())
	late := p.lateness.WithLabelValues(label)
	for _, seconds := range result.Lateness {
		late.Observe(seconds)
	}
}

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

// WatchPasses adds the series of this replica's work, and returns the observer that feeds them.
// Those of tasks start at zero, so that a first failure shows as an increase.
func (m *Monitor) WatchPasses(tasks []engine.Task) engine.Observer {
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
	done := counter("presstime_jobs_done_total", "Jobs that this replica committed.")
	failed := counter("presstime_jobs_failed_total", "Attempts at a job that failed on this replica.")
	faults := counter("presstime_pass_errors_total", "Passes that could not be made, or found their destination down.")
	lateness := histogram("presstime_lateness_seconds", "From when a job fell due until it was done.",
		.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 3600)
	duration := histogram("presstime_pass_duration_seconds", "How long passes took, idle ones too.",
		.001, .0025, .005, .01, .025, .1, .25, 1, 2.5, 10, 60)

	for _, task := range tasks {
		kind := task.Info().Kind
		for _, series := range []*prometheus.CounterVec{done, failed, faults} {
			series.WithLabelValues(kind)
		}
		lateness.WithLabelValues(kind)
		duration.WithLabelValues(kind)
	}
	return func(kind string, result engine.Result, took time.Duration, err error) {
		done.WithLabelValues(kind).Add(float64(result.Done))
		failed.WithLabelValues(kind).Add(float64(result.Failed))
		faults.WithLabelValues(kind).Add(oneIf(err != nil || result.Outage != nil))
		duration.WithLabelValues(kind).Observe(took.Seconds())
		late := lateness.WithLabelValues(kind)
		for _, seconds := range result.Lateness {
			late.Observe(seconds)
		}
	}
}

package schema

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

const (
	// Statements that could lose work between two readings check for themselves.
	healthyInterval = 5 * time.Second
	faultyInterval  = time.Second

	readTimeout  = 2 * time.Second
	missesToWarn = 3
)

// Watch holds the latest faults of the kinds that one process works on.
type Watch struct {
	db      *sqlx.DB
	log     *slog.Logger
	started Settings
	parts   atomic.Pointer[map[engine.Kind][]engine.Family] // by kind

	latest  atomic.Pointer[findings]
	working atomic.Bool

	polling  sync.Mutex
	polledAt time.Time
	misses   int // readings in a row that failed
}

// NewWatch returns a watch that knows of no fault yet. articleSinks are those of the kinds that are sent articles.
func NewWatch(db *sqlx.DB, log *slog.Logger, started Settings, kinds, articleSinks []engine.Kind) *Watch {
	w := &Watch{db: db, log: log, started: started}
	w.Follow(kinds, articleSinks)
	w.latest.Store(&findings{})
	return w
}

// Follow gives the watch other kinds.
func (w *Watch) Follow(kinds, articleSinks []engine.Kind) {
	parts := map[engine.Kind][]engine.Family{}
	for _, kind := range kinds {
		if parts[kind] = []engine.Family{kind.Family()}; slices.Contains(articleSinks, kind) {
			parts[kind] = append(parts[kind], articleSink)
		} else if kind == engine.Release {
			parts[kind] = append(parts[kind], engine.Publish) // a release that cannot take down is blocked, and stops no other
		}
	}
	w.parts.Store(&parts)
}

// Refresh reads the preconditions. It changes nothing.
func (w *Watch) Refresh(ctx context.Context) error {
	found, err := readFaults(ctx, w.db, w.started)
	if err != nil {
		return err
	}
	for i, f := range found.faults {
		if f.needsMigrate && !w.hasKindFor(f) { // it has no row of its own to show in
			found.faults[i].Parts, found.faults[i].Stops = nil, false
		}
	}
	w.latest.Store(&found)
	return nil
}

func (w *Watch) hasKindFor(f Fault) bool {
	for _, parts := range *w.parts.Load() {
		if f.concerns(parts) {
			return true
		}
	}
	return f.Parts == nil
}

func (w *Watch) filter(keep func(Fault) bool) Faults {
	var faults Faults
	for _, f := range w.latest.Load().faults {
		if keep(f) {
			faults = append(faults, f)
		}
	}
	return faults
}

// Of returns all faults that concern a kind.
func (w *Watch) Of(kind engine.Kind) Faults {
	return w.filter(func(f Fault) bool { return f.concerns((*w.parts.Load())[kind]) })
}

// Preconditions are those of a kind, for the runner.
func (w *Watch) Preconditions(kind engine.Kind) (stops bool, unmet error) {
	faults := w.Of(kind)
	if faults.Stop() {
		return true, fmt.Errorf("stopped, as %w", slices.DeleteFunc(faults, func(f Fault) bool { return !f.Stops }))
	} else if len(faults) > 0 {
		return false, faults
	}
	return false, nil
}

// Freshen reads the faults again if the last reading is old. It is for a standby that is about to cover.
func (w *Watch) Freshen(ctx context.Context) { w.poll(ctx, w.interval()) }

// Shared returns the faults that concern every kind.
func (w *Watch) Shared() Faults { return w.filter(func(f Fault) bool { return f.Parts == nil }) }

// Own is Of without Shared.
func (w *Watch) Own(kind engine.Kind) Faults {
	return w.filter(func(f Fault) bool { return f.Parts != nil && f.concerns((*w.parts.Load())[kind]) })
}

// Warnings say what could not be judged.
func (w *Watch) Warnings() []string {
	if !w.latest.Load().otherServer {
		return nil
	}
	return []string{"PostgreSQL has been upgraded, so a definition that was changed cannot be told from a sound one until you " + migrateRemedy + "."}
}

// While keeps the faults fresh for as long as work runs. A standby reads them only when it covers.
func (w *Watch) While(ctx context.Context, work func(context.Context)) {
	w.poll(ctx, faultyInterval)
	w.working.Store(true)
	defer w.working.Store(false)

	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(w.interval()):
				w.poll(ctx, 0)
			}
		}
	})
	work(ctx)
	watching.Wait()
}

func (w *Watch) interval() time.Duration {
	if slices.ContainsFunc(w.latest.Load().faults, w.hasKindFor) {
		return faultyInterval
	}
	return healthyInterval
}

// poll reads the faults, unless it has done so within maxAge. It keeps those that it has through an outage, which the passes report.
func (w *Watch) poll(ctx context.Context, maxAge time.Duration) {
	w.polling.Lock()
	defer w.polling.Unlock()
	if time.Since(w.polledAt) < maxAge {
		return
	}
	defer func() { w.polledAt = time.Now() }()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err := w.Refresh(ctx)
	if pg.NeedsOperator(err) {
		const remedy = "run `poller check`"
		kept := w.filter(func(f Fault) bool { return f.Remedy != remedy })
		w.latest.Store(&findings{faults: append(kept, Fault{Cause: err.Error(), Remedy: remedy})})
	} else if err == nil && w.latest.Load().grantsChanged {
		err = rememberGrants(ctx, w.db)
	}
	if err == nil {
		w.misses = 0
	} else if w.misses++; w.misses == missesToWarn {
		w.log.Warn("cannot read the preconditions, so the last reading stands", "error", err)
	}
}

var unmet = prometheus.NewDesc("presstime_unmet_preconditions",
	"Faults of the schema or of this role's rights that concern the kind. Only a replica at work reports it.", []string{"kind"}, nil)

// Describe implements prometheus.Collector.
func (*Watch) Describe(out chan<- *prometheus.Desc) { out <- unmet }

// Collect implements prometheus.Collector.
func (w *Watch) Collect(out chan<- prometheus.Metric) {
	if !w.working.Load() {
		return
	}
	for kind := range *w.parts.Load() {
		out <- prometheus.MustNewConstMetric(unmet, prometheus.GaugeValue, float64(len(w.Of(kind))), string(kind))
	}
}

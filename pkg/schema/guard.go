package schema

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/presstime/presstime/pkg/engine"
)

// recheck is how often a task that is stopped looks at the watch, which costs no query.
const recheck = 250 * time.Millisecond

// Guard returns the tasks as they are to be run: each held back while a fault stops its kind, and
// with one more for each kind that reports its faults. A task that is guarded twice comes out equal.
func (w *Watch) Guard(tasks []engine.Task) []engine.Task {
	var all []engine.Task
	kinds := map[string]bool{}
	for _, task := range tasks {
		all, kinds[task.Info().Kind] = append(all, guarded{task, w, task.Info().Kind}), true
	}
	for kind := range kinds {
		if w.alarms[kind] == nil {
			w.alarms[kind] = &alarm{watch: w, kind: kind}
		}
		all = append(all, w.alarms[kind])
	}
	return all
}

type coverKey struct{}

// ForCover returns the context in which a standby may work on a kind, or the faults that stop the kind. Reporting any others is left to the leader.
func (w *Watch) ForCover(ctx context.Context, kind string) (context.Context, error) {
	w.poll(ctx, w.interval())
	if faults := w.Of(kind); faults.Stop() {
		return nil, faults.OfKind()
	}
	return context.WithValue(ctx, coverKey{}, true), nil
}

type guarded struct {
	engine.Task

	watch *Watch
	kind  string
}

func (g guarded) Pass(ctx context.Context) (engine.Result, error) {
	faults := g.watch.Of(g.kind)
	if faults.Stop() {
		return engine.Result{Skipped: true, Wait: recheck}, nil
	}
	result, err := g.Task.Pass(ctx)
	if err != nil && len(faults) > 0 { // the dashboard has room for one error, and the faults have the remedy
		err = fmt.Errorf("%w; %w", faults, err)
	}
	return result, err
}

// alarm is a task whose passes fail while its kind has a fault.
type alarm struct {
	watch  *Watch
	kind   string
	raised bool
}

func (a *alarm) Info() engine.Info { return engine.Info{Kind: a.kind} }

func (a *alarm) Pass(ctx context.Context) (engine.Result, error) {
	if ctx.Value(coverKey{}) != nil {
		return engine.Result{Skipped: true, Wait: faultyInterval}, nil
	}
	faults, wasRaised := a.watch.Of(a.kind), a.raised
	if a.raised = len(faults) > 0; a.raised {
		return engine.Result{}, faults.OfKind()
	}
	return engine.Result{Skipped: !wasRaised, Wait: faultyInterval}, nil
}

// OfKind is the faults as the error of one kind, which says whether that goes on. It is nil if there are none.
func (faults Faults) OfKind() error {
	switch {
	case len(faults) == 0:
		return nil
	case faults.Stop():
		return fmt.Errorf("stopped, as %w", slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return !f.Stops }))
	}
	return faults
}

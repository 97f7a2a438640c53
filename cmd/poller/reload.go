package main

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/engine"
)

// leadPatience is how long a new leader holds back all its work for a change that is slow to make, such as a rename.
const leadPatience = 2 * time.Second

// reloader keeps the loop of a running poller in step with its file, and with the definitions in force.
type reloader struct {
	*runCommand
	work    *work
	loop    *engine.Loop
	elector *election.Elector
	failed  prometheus.Gauge
	ready   func() // the replica knows whose file is in force

	changed chan struct{}      // the heartbeat has seen news
	leading chan chan struct{} // the replica is about to lead, and waits for this to be closed
}

func (c *runCommand) newReloader(w *work) *reloader {
	return &reloader{runCommand: c, work: w, changed: make(chan struct{}, 1), leading: make(chan chan struct{}, 1), failed: prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "presstime_config_reload_failed", Help: "1 if the last SIGHUP found the file broken, so that the poller goes on with the one before.",
	})}
}

func (r *reloader) noteChange() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// prepareToLead has the file put in force before the work begins, so that its sinks miss no event.
func (r *reloader) prepareToLead(ctx context.Context) {
	done := make(chan struct{})
	select {
	case r.leading <- done:
	default: // the request of an earlier term has yet to be served
	}
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(leadPatience):
	}
}

// serve follows each change and each hang-up, until ctx ends.
func (r *reloader) serve(ctx context.Context, hangUps <-chan os.Signal) {
	failures := engine.FailureLog{To: r.work.env.log, With: "putting the configuration in force"}
	for again := (<-chan time.Time)(nil); ; {
		then := func() {}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-r.changed:
		case done := <-r.leading:
			then = func() { close(done) }
		case <-hangUps:
			report, err := r.reload()
			if err != nil {
				r.failed.Set(1)
				r.work.env.log.Error("the configuration was not reloaded, and the old one stays in force", "error", err)
				continue
			}
			then = report
		}
		more, err := r.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		failures.Note(err)
		then()
		if again = nil; err != nil {
			again = time.After(time.Second)
		} else if more {
			again = time.After(100 * time.Millisecond)
		}
	}
}

func (r *reloader) follow(ctx context.Context) (more bool, err error) {
	w := r.work
	out, err := w.roster.update(ctx, func(string) bool { return true })
	r.elector.SetFile(w.roster.file)
	if err != nil {
		return false, err
	}
	r.loop.Replace(w.watch.Guard(w.roster.active())...)
	if !out.Undecided {
		r.ready()
	}
	return out.Again, out.Trouble
}

// reload reads the file, and stops the tasks of the kinds that have changed. The others go on with what they are doing.
// If it fails, nothing has changed. The function that it returns is for when the new tasks have been started.
func (r *reloader) reload() (report func(), err error) {
	w := r.work
	if r.Config == "" {
		return nil, errors.New("this poller was started with no --config")
	}
	cfg, err := r.load()
	if err != nil {
		return nil, err
	}
	configured, err := cfg.tasks(w.env)
	if err != nil {
		return nil, err
	}
	demand := w.demand.with(cfg)
	shares, err := demand.divide()
	if err != nil {
		return nil, err
	}

	old := w.config
	changed := func(task engine.Task) bool { return !cfg.sameAs(old, task.Info().Kind) }
	unchanged := func(task engine.Task) bool { return !changed(task) }
	removed, added := slices.DeleteFunc(slices.Clone(w.tasks), unchanged), slices.DeleteFunc(configured, unchanged)
	w.tasks = append(slices.DeleteFunc(slices.Clone(w.tasks), changed), added...)
	w.roster.load(w.tasks, cfg.readAt)
	r.loop.Replace(w.watch.Guard(w.roster.active())...)
	closeTasks(removed)

	if demand != w.demand {
		w.env.pools.resize(shares)
	}
	w.config, w.demand = cfg, demand
	w.watch.Follow(w.kinds(), cfg.Sinks.articleSinks())
	return func() {
		r.failed.Set(0)
		w.env.log.Info("configuration reloaded", "file", r.Config, "stopped", strings.Join(kindsOf(removed), " "), "started", strings.Join(kindsOf(added), " "))
		w.logWarnings(added, r.For)
	}, nil
}

// sameAs reports whether a kind is the same in both. Pages and search never are: they depend on a template, and on each other.
func (c config) sameAs(old config, kind string) bool {
	family, name, _ := strings.Cut(kind, ":")
	switch family {
	case "deadline":
		return reflect.DeepEqual(c.Rules.Deadlines[name], old.Rules.Deadlines[name])
	case "schedule":
		return reflect.DeepEqual(c.Rules.Schedules[name], old.Rules.Schedules[name])
	case "deliver":
		sink, was := c.Sinks.Sinks[name], old.Sinks.Sinks[name]
		sink.offset = was.offset
		site, _ := c.Sinks.site() // both files have been accepted
		oldSite, _ := old.Sinks.site()
		hasLinks := sink.mail != nil || sink.webhook != nil && sink.webhook.Format != ""
		return sink.pages == nil && sink.search == nil && reflect.DeepEqual(sink, was) &&
			reflect.DeepEqual(site, oldSite) && (!hasLinks || c.Sinks.ConsoleURL == old.Sinks.ConsoleURL)
	}
	return true
}

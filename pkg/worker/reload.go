package worker

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/setting"
)

// leadPatience is how long a new leader holds back all its work for a change that is slow to make, such as a rename.
const leadPatience = 2 * time.Second

// prepareToLead has the file put in force before the work begins, so that its sinks miss no event.
func (r *replica) prepareToLead(ctx context.Context) {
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

// reloadRequest hands a configuration to followChanges, which alone changes the tasks.
type reloadRequest struct {
	config  config
	watched bool // no hang-up asked for it
	outcome chan error
}

// followFiles loads the configuration at each hang-up or, with --watch, each change of its files, until ctx ends.
func (r *replica) followFiles(ctx context.Context, files setting.Files) {
	load := func(files setting.Files) (config, error) {
		if r.options.ConfigFile == "" {
			return config{}, errors.New("this poller was started with no --config")
		}
		return loadConfigInto(files, r.options.ConfigFile)
	}
	apply := func(cfg config, watched bool) error {
		request := reloadRequest{cfg, watched, make(chan error, 1)}
		select {
		case r.reloading <- request:
			return <-request.outcome
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	setting.Follow(ctx, r.Reloads, files, load, apply, r.reportReload)
}

// followChanges follows each change in the database and each reload, until ctx ends.
func (r *replica) followChanges(ctx context.Context) {
	failures := engine.NewFailureLog(r.log, "putting the configuration in force")
	for again := (<-chan time.Time)(nil); ; {
		then := func() {}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-r.changed:
		case done := <-r.leading:
			then = func() { close(done) }
		case request := <-r.reloading:
			report, err := r.reload(request.config, request.watched)
			if err != nil {
				request.outcome <- err
				continue
			}
			then = func() {
				report()
				request.outcome <- nil
			}
		}
		more, err := r.update(ctx)
		if then(); ctx.Err() != nil {
			return
		}
		failures.Note(err)
		if again = nil; err != nil {
			again = time.After(time.Second)
		} else if more {
			again = time.After(100 * time.Millisecond)
		}
	}
}

func (r *replica) update(ctx context.Context) (more bool, err error) {
	out, err := r.follow(ctx, r.runner, r.registry, r.elector)
	if err != nil {
		return false, err
	}
	if !out.Undecided {
		r.monitor.Ready() // it knows whose file is in force
	}
	return out.Again, out.Trouble
}

// reload takes a new configuration, and stops the tasks of the kinds that have changed. The others go on with what they are doing.
// If it fails, nothing has changed. The function that it returns is for when the new tasks have been started.
func (r *replica) reload(cfg config, watched bool) (report func(), err error) {
	configured, err := cfg.tasks(r.env)
	if cfg.files.Written() { // the sinks have only now read their templates
		return nil, setting.ErrWritten
	}
	if err != nil {
		return nil, err
	}
	demand := r.demand.with(cfg)
	shares, err := demand.divide()
	if err != nil {
		return nil, err
	}

	old := r.config
	changed := func(task engine.Task) bool { return !cfg.sameAs(old, task.Info().Kind) }
	unchanged := func(task engine.Task) bool { return !changed(task) }
	removed, added := slices.DeleteFunc(slices.Clone(r.tasks), unchanged), slices.DeleteFunc(configured, unchanged)
	r.tasks = append(slices.DeleteFunc(slices.Clone(r.tasks), changed), added...)
	// A sink may take seconds over its last requests, so the other kinds work until it has stopped.
	r.runner.Remove(slices.DeleteFunc(slices.Clone(removed), func(task engine.Task) bool { return task.Info().Kind.Family() != engine.Deliver })...)
	r.runner.Remove(removed...)
	r.env.rules.Keep(r.tasks)
	closeTasks(removed)

	if demand != r.demand {
		r.pools.resize(shares)
	}
	registry := r.registry
	r.config, r.demand = cfg, demand
	if r.registry = r.newRegistry(registry.Identity); watched {
		r.registry.CarryOn(registry, cfg.text != old.text)
	}
	r.watch.Follow(r.kinds(), cfg.Sinks.articleSinks())
	return func() {
		r.log.Info("configuration reloaded", "file", r.options.ConfigFile, "stopped", engine.JoinKinds(kindsOf(removed), " "), "started", engine.JoinKinds(kindsOf(added), " "))
		r.logWarnings(added, r.For)
	}, nil
}

// sameAs reports whether a kind is the same in both. Pages and search never are: they depend on a template, and on each other.
func (c config) sameAs(old config, kind engine.Kind) bool {
	switch name := kind.Name(); kind.Family() {
	case engine.Deadline:
		return reflect.DeepEqual(c.Rules.Deadlines[name], old.Rules.Deadlines[name])
	case engine.Schedule:
		return reflect.DeepEqual(c.Rules.Schedules[name], old.Rules.Schedules[name])
	case engine.Deliver:
		sink, was := c.Sinks.Sinks[name], old.Sinks.Sinks[name]
		sink.offset = was.offset
		site, _ := c.Sinks.site() // both files have been accepted
		oldSite, _ := old.Sinks.site()
		hasLinks := sink.mail != nil || sink.webhook != nil && sink.webhook.Format != ""
		newFile := slices.ContainsFunc(sink.paths(), func(path string) bool { return c.files[path].Digest != old.files[path].Digest })
		return sink.pages == nil && sink.search == nil && !newFile && reflect.DeepEqual(sink, was) &&
			reflect.DeepEqual(site, oldSite) && (!hasLinks || c.Sinks.ConsoleURL == old.Sinks.ConsoleURL)
	}
	return true
}

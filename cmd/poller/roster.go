package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// electionNameFlag says whose kinds a process works on.
type electionNameFlag struct {
	ElectionName string `default:"presstime" help:"Replicas of one name share a file and elect a leader. Workers that split a database's kinds take a name each."`
}

// oneShot is the registry's view of a command that ends.
func (f electionNameFlag) oneShot() engine.Identity {
	name := strings.TrimSpace(f.ElectionName)
	return engine.Identity{Election: name, Named: name != election.DefaultName, OneShot: true}
}

// configured is the task of a rule, schedule or sink.
type configured interface {
	Definition() engine.Definition
	Register(ctx context.Context) error
}

// definitionsOf has one for each kind with a row in the dashboard.
func definitionsOf(tasks []engine.Task) []engine.Definition {
	var all []engine.Definition
	for _, task := range tasks {
		kind := task.Info().Kind
		if c, ok := task.(configured); ok {
			all = append(all, c.Definition())
		} else if kind != string(engine.Prune) && (len(all) == 0 || all[len(all)-1].Kind != kind) {
			all = append(all, engine.Definition{Kind: kind})
		}
	}
	return all
}

// roster keeps the tasks of a process to the kinds that it has as they are in force. It is for one goroutine.
type roster struct {
	db  *pg.DB
	log *slog.Logger
	who engine.Identity

	tasks    []engine.Task
	registry *engine.Registry
	file     election.File

	registered map[engine.Task]engine.Task // each task that has, as it is to be run
	held       map[string]string           // the reasons that have been logged, by kind
}

// load takes the tasks of a file, and the time at which that was read.
func (r *roster) load(tasks []engine.Task, readAt time.Time) {
	definitions := definitionsOf(tasks)
	r.tasks, r.registry, r.file = tasks, engine.NewRegistry(r.db, r.who, definitions, readAt), election.File{}
	for _, d := range definitions {
		r.file.Kinds, r.file.Digests = append(r.file.Kinds, d.Kind), append(r.file.Digests, d.Digest)
	}
	kept := map[engine.Task]engine.Task{}
	for _, task := range r.tasks {
		if run := r.registered[task]; run != nil {
			kept[task] = run
		}
	}
	r.registered, r.held = kept, nil
}

// active returns the tasks to run.
func (r *roster) active() (tasks []engine.Task) {
	for _, task := range r.tasks {
		if run := r.registered[task]; run != nil {
			tasks = append(tasks, run)
		}
	}
	return tasks
}

// update puts in force what this process may, and registers the tasks that are. A task is left to register in its own
// passes if a lock is in its way; or if it needs an operator, and mayWait says so of its kind.
func (r *roster) update(ctx context.Context, mayWait func(kind string) bool) (engine.Reconciled, error) {
	out, err := r.registry.Reconcile(ctx)
	if err != nil {
		return out, err
	}
	r.file.Stale = out.Stale
	r.report(out)
	for _, task := range r.tasks {
		kind := task.Info().Kind
		if out.Held[kind] != "" || out.Changed(kind) {
			delete(r.registered, task)
		}
	}
	for _, task := range r.tasks {
		kind := task.Info().Kind
		if out.Held[kind] != "" || r.registered[task] != nil {
			continue
		}
		run := task
		if c, ok := task.(configured); ok {
			if err := c.Register(ctx); pg.Classify(err) == pg.Contention || pg.NeedsOperator(err) && mayWait(kind) {
				run = &unregistered{task, c}
			} else if err != nil {
				return out, err
			}
		}
		r.registered[task] = run
	}
	return out, nil
}

func (r *roster) report(out engine.Reconciled) {
	for _, step := range out.Made {
		if step.Action == engine.Rename || step.Action == engine.Remove || step.Was.Kind != "" && step.Was.Digest != step.Digest {
			r.log.Info("the file "+describeStep(step), "kind", step.Kind)
		}
	}
	if out.Undecided {
		return
	}
	for kind, reason := range out.Held {
		if r.held[kind] != reason {
			r.log.Warn("not working on it, as "+reason, "kind", kind)
		}
	}
	r.held = out.Held
}

// describeStep says what a file does to a kind, as a predicate. It is blank if that is nothing.
func describeStep(step engine.Step) string {
	changes := ""
	switch {
	case step.Was.Kind == "" || step.Was.Digest == step.Digest:
	case step.Was.Digest == "":
		changes = "defines it, where an earlier version stored no definition"
	default:
		changes = "changes " + strings.Join(step.Was.Settings.Differences(step.Settings), ", ")
	}
	switch {
	case step.Action == engine.Remove:
		return "removes it"
	case step.Action == engine.Rename:
		return strings.TrimSuffix("renames it from "+step.Was.Kind+", and "+changes, ", and ")
	case step.Was.Kind == "" || step.Was.Removed:
		return "adds it"
	}
	return changes
}

// unregistered is a task that has yet to register.
type unregistered struct {
	engine.Task

	pending configured
}

func (u *unregistered) Pass(ctx context.Context) (engine.Result, error) {
	if u.pending != nil {
		if err := u.pending.Register(ctx); err != nil {
			return engine.Result{}, err
		}
		u.pending = nil
	}
	return u.Task.Pass(ctx)
}

// errNotInForce is the refusal of a command that works on one kind.
var errNotInForce = errors.New("this file is not the one in force")

// registerOne is for such a command. tasks are those of the kind's section of the file.
func registerOne(ctx context.Context, db *pg.DB, who engine.Identity, tasks []engine.Task, chosen configured) error {
	kind := chosen.Definition().Kind
	out, err := engine.NewRegistry(db, who, definitionsOf(tasks), time.Now()).Reconcile(ctx, kind)
	if err = errors.Join(err, out.Trouble); err != nil {
		return err
	}
	if reason := out.Held[kind]; reason != "" {
		return fmt.Errorf("%w for %s, as %s; reload the leader with it first", errNotInForce, kind, reason)
	}
	return chosen.Register(ctx)
}

package engine

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

// The registry keeps one definition of each kind in force: the leader's.
//
// presstime.kind has the hash of that definition, and each claim compares it with its own. So safety needs no word
// between processes, and the registry only decides who may write the hash:
//
//   - The leader puts its file in force. So does a command such as `poller once`, while no replica is live.
//   - A definition that a leader has replaced comes back only through a process that has read its file since.
//     One that has not is stale, and changes nothing.
//   - Any other process may add a sink that is new, so that events wait for it.
//   - A kind stays with the election that had it first. Another has it only while that one is away.

var (
	//go:embed registry_apply.sql
	applySQL string

	putScript     = pg.NewScript[change](applySQL + `{{template "put" .}}`)
	removeScript  = pg.NewScript[change](applySQL + `{{template "remove" .}}`)
	renameScript  = pg.NewScript[change](applySQL + `DO {{quote .RenameCall}}; {{template "put" .}}; DO {{quote .RenameCheck}}`)
	historyScript = pg.NewScript[StoredKind](`SELECT presstime.move_history({{quote .FormerName}}, {{quote .Kind}}) IS NOT NULL`)

	// Renaming a sink rewrites a row for each of its pages.
	registryLimits = pg.Limits{Lock: time.Second, Statement: 10 * time.Minute}
)

// Identity says who a process is.
type Identity struct {
	Process  string // as in its heartbeats
	Election string
	Named    bool // its election is not the default one
	OneShot  bool // it is a command that ends, and no replica
}

// Registry is one process's part in that. It is for one goroutine.
type Registry struct {
	Identity
	db    *pg.DB
	log   *slog.Logger
	tasks []Task
	file  []Definition

	reading *reading          // of the whole file
	reread  map[Kind]*reading // the later one of each kind that has changed since

	stale  map[Kind]bool   // those of which it has missed a change
	held   map[Kind]string // the reasons that have been logged
	lostTo map[Kind]string // by kind: the election that has had it since, with another definition
}

// NewRegistry returns the registry of a process that read its file at a time. It connects to nothing.
func NewRegistry(db *pg.DB, log *slog.Logger, who Identity, tasks []Task, readAt time.Time) *Registry {
	return &Registry{
		Identity: who, db: db, log: log, tasks: tasks, file: definitionsOf(tasks),
		reading: &reading{at: readAt}, reread: map[Kind]*reading{}, lostTo: map[Kind]string{},
	}
}

// Stale reports whether a leader had replaced a part of the file, as of the latest Reconcile.
func (r *Registry) Stale() bool { return len(r.stale) > 0 }

// Definitions are those of the file.
func (r *Registry) Definitions() []Definition { return r.file }

// Preview returns what Reconcile would do or, with asLeader, what a leader with this file would. It changes nothing.
func (r *Registry) Preview(ctx context.Context, asLeader bool) (RegistryPlan, error) {
	s, err := r.read(ctx)
	if err != nil {
		return RegistryPlan{}, err
	}
	return r.decide(s, asLeader), nil
}

// Reconciled is how the kinds of the file stand after Reconcile.
type Reconciled struct {
	Held      map[Kind]string // by kind, why this process is not to work on it
	Undecided bool            // the election has no leader yet, so that says little
	Made      []Step
	Again     bool  // there is more to do
	Trouble   error // with the steps that failed, whose kinds are held
}

// Changed reports whether another definition of a kind was in force before.
func (o Reconciled) Changed(kind Kind) bool {
	return slices.ContainsFunc(o.Made, func(step Step) bool { return step.Kind == kind && !step.Was.has(step.Definition) })
}

// Reconcile makes the changes that this process may make, to the kinds named or else to all.
func (r *Registry) Reconcile(ctx context.Context, kinds ...Kind) (Reconciled, error) {
	s, err := r.read(ctx)
	if err != nil {
		return Reconciled{}, err
	}
	plan := r.decide(s, false)
	r.stale = plan.stale
	out := Reconciled{Held: map[Kind]string{}, Undecided: s.Leader == "" && !r.OneShot}
	for _, step := range plan.Steps {
		switch {
		case len(kinds) > 0 && !slices.Contains(kinds, step.Kind):
			continue
		case step.Action == Hold:
			out.Held[step.Kind] = step.Reason
			continue
		case step.Action == Work:
			if plan.decides && step.Was.HistoryLeft && s.Kinds[step.Was.FormerName].Kind == "" {
				_, err := pg.Select[bool](ctx, r.db, registryLimits, historyScript, step.Was)
				out.Again, out.Trouble = true, errors.Join(out.Trouble, err)
			}
			continue
		}
		made, err := r.apply(ctx, step, s.Kinds[step.Kind])
		if err != nil {
			out.Trouble = errors.Join(out.Trouble, fmt.Errorf("register %s: %w", step.Kind, err))
		}
		if made {
			out.Made = append(out.Made, step)
		} else if !s.Kinds[step.Kind].has(step.Definition) && step.Action != Remove {
			out.Held[step.Kind] = "it could not be put in force yet"
		}
		out.Again = out.Again || !made || step.Action == Rename
	}
	r.report(out)
	return out, nil
}

// report logs each change that was made, and each new reason to leave a kind alone.
func (r *Registry) report(out Reconciled) {
	for _, step := range out.Made {
		if step.Action == Rename || step.Action == Remove || step.Was.Kind != "" && step.Was.Digest != step.Digest {
			r.log.Info("the file "+step.Describe(), "kind", step.Kind)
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

// change is what the scripts are written over.
type change struct {
	Step

	Process, Election string   // blank unless this is a leader
	Owner             string   // the election that is to have the kind
	Replaces          []string // the digests that are not to come back
}

// Overwrites is false of a new sink that another process may have been first to add.
func (c change) Overwrites() bool { return c.Action != Offer }

// NextName is blank unless this is a rename.
func (c change) NextName() Kind {
	if c.Action != Rename {
		return ""
	}
	return c.Kind
}

// Allowed is the condition of each write. A leader that was frozen may have lost the lead since it decided.
func (c change) Allowed() string {
	if c.Process == "" {
		return "true"
	}
	return "EXISTS (SELECT FROM presstime.leader WHERE process = " + pq.QuoteLiteral(c.Process) + ")"
}

// RenameCall is the body of a DO.
func (c change) RenameCall() string {
	return fmt.Sprintf("BEGIN PERFORM presstime.rename_kind(%s, %s) WHERE %s; END", pq.QuoteLiteral(string(c.Was.Kind)), pq.QuoteLiteral(string(c.Kind)), c.Allowed())
}

// RenameCheck is the body of another. A rename can take minutes, and must not commit without its put.
func (c change) RenameCheck() string {
	return fmt.Sprintf("BEGIN IF NOT %s THEN RAISE 'this poller has lost the lead, and leaves the rename to the next'; END IF; END", c.Allowed())
}

// apply makes a step. own is what is stored under the step's own name.
func (r *Registry) apply(ctx context.Context, step Step, own StoredKind) (made bool, err error) {
	run := func(script pg.Script[change], replaces ...string) (bool, error) {
		c := change{Step: step}
		switch {
		case step.Action == Offer:
		case !r.OneShot:
			c.Process, c.Election, c.Owner, c.Replaces = r.Process, r.Election, r.Election, replaces
		case step.Was.Election == "" || step.Was.Removed:
			c.Owner = r.Election
		default:
			c.Owner = step.Was.Election
		}
		rows, err := pg.Select[bool](ctx, r.db, registryLimits, script, c)
		return err == nil && rows[0], err
	}
	script := putScript
	if step.Action == Remove || step.Action == Rename {
		if made, err = run(removeScript, step.Was.Digest); !made || step.Action == Remove {
			return made, err
		}
		script = renameScript
	}
	var replaces []string
	if own.Election != r.Election || own.Removed {
		replaces = append(replaces, absent)
	}
	if own.Kind != "" && !own.Removed && own.Digest != step.Digest {
		replaces = append(replaces, own.Digest)
	}
	return run(script, replaces...)
}

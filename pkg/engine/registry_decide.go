package engine

import (
	"maps"
	"slices"
	"strings"
)

// Step is what becomes of one kind.
type Step struct {
	Definition // the file's; of a kind that is removed, only its name

	Action Action
	Was    StoredKind // under its own name, or the one that it is renamed from; zero if there is none
	Reason string     // why it is held, as a clause
}

// Describe says what a file does to a kind, as a predicate. It is blank if that is nothing.
func (step Step) Describe() string {
	changes := ""
	switch {
	case step.Was.Kind == "" || step.Was.Digest == step.Digest:
	case step.Was.Digest == "":
		changes = "defines it, where an earlier version stored no definition"
	default:
		changes = "changes " + strings.Join(step.Was.Settings.Differences(step.Settings), ", ")
	}
	switch {
	case step.Action == Remove:
		return "removes it"
	case step.Action == Rename:
		return strings.TrimSuffix("renames it from "+string(step.Was.Kind)+", and "+changes, ", and ")
	case step.Was.Kind == "" || step.Was.Removed:
		return "adds it"
	}
	return changes
}

// Action is what a process does about a kind.
type Action int

// The actions.
const (
	Work   Action = iota // its definition is in force
	Hold                 // it is not, and may not be put there
	Put                  // in force, and in this election
	Offer                // a new sink is registered, for its events to wait
	Rename               // and then Put
	Remove               // it has left the file
)

// RegistryPlan is a step for each kind of the file, and for each that has left it.
type RegistryPlan struct {
	Steps []Step

	stale   map[Kind]bool // those that a leader has replaced since the file was read
	decides bool          // this process says what is in force
}

// decision is one process's view of one state.
type decision struct {
	*Registry
	registryState

	inFile   map[Kind]bool
	leaving  []StoredKind // the rules, schedules and sinks that the file lacks, and that no rename has taken yet
	anyStale bool
	decides  bool
}

// decide makes a plan. With asLeader, it is the one that this process would make as leader.
func (r *Registry) decide(s registryState, asLeader bool) RegistryPlan {
	d := decision{Registry: r, registryState: s, inFile: map[Kind]bool{}}
	plan := RegistryPlan{stale: map[Kind]bool{}}
	for _, def := range r.file {
		d.inFile[def.Kind] = true
		if !s.Kinds[def.Kind].has(def) && d.isStale(def.Kind, def.Digest) {
			plan.stale[def.Kind] = true
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(s.Kinds)) {
		switch stored := s.Kinds[kind]; {
		case d.inFile[kind] || kind.Name() == "":
		case stored.Election == r.Election && !stored.Removed && d.isStale(kind, absent):
			plan.stale[kind] = true
		default:
			d.leaving = append(d.leaving, stored)
		}
	}
	d.anyStale = len(plan.stale) > 0
	d.decides = asLeader || d.mayDecide()
	plan.decides = d.decides

	formers := d.matchRenames()
	for _, def := range r.file {
		plan.Steps = append(plan.Steps, d.step(def, formers[def.Kind]))
	}
	for _, stored := range d.leaving {
		if d.decides && !r.OneShot && stored.Election == r.Election && !stored.Removed {
			plan.Steps = append(plan.Steps, Step{Definition: Definition{Kind: stored.Kind}, Action: Remove, Was: stored})
		}
	}
	return plan
}

func (s StoredKind) has(def Definition) bool {
	return s.Kind == def.Kind && s.Digest == def.Digest && !s.Removed
}

// mayDecide is false of a stale leader. If it put the rest of its file in force, no replica might have all that is.
func (d *decision) mayDecide() bool {
	if d.OneShot { // one with no name of its own cannot say which replicas it has nothing to do with
		return !d.anyStale && !d.isLive(d.Election) && (d.Named || len(d.Others) == 0)
	}
	return !d.anyStale && d.Leader == d.Process
}

// isOthers reports whether another election has a kind, and has the better right to it.
func (d *decision) isOthers(s StoredKind) bool {
	return !s.Removed && s.Election != "" && s.Election != d.Election && (d.OneShot || s.FirstElection != d.Election)
}

// matchRenames gives kinds of the file the stored ones that they were.
func (d *decision) matchRenames() map[Kind]StoredKind {
	declared := func(def Definition, s StoredKind) bool {
		own := d.Kinds[def.Kind]
		// It counts once, so that the old name can be used again.
		return s.Kind == def.FormerKind() && (own.Kind == "" || own.FormerName != s.Kind && !d.isOthers(s))
	}
	justLeft := func(def Definition, s StoredKind) bool {
		return d.Kinds[def.Kind].Kind == "" && s.Election == d.Election && !s.LongGone && s.Kind.Family() == def.Kind.Family()
	}
	rolledBack := func(def Definition, s StoredKind) bool {
		return justLeft(def, s) && s.FormerName == def.Kind && d.Replaced.of(def.Kind, def.Digest).At != 0
	}
	same := func(def Definition, s StoredKind) bool {
		return justLeft(def, s) && s.Digest == def.Digest && s.Recipient == def.Recipient
	}
	formers := map[Kind]StoredKind{}
	for _, matches := range []func(Definition, StoredKind) bool{declared, rolledBack, same} {
		for _, def := range d.file {
			if i := slices.IndexFunc(d.leaving, func(s StoredKind) bool { return matches(def, s) }); i >= 0 && formers[def.Kind].Kind == "" {
				formers[def.Kind] = d.leaving[i]
				d.leaving = slices.Delete(d.leaving, i, i+1)
			}
		}
	}
	return formers
}

// renamedByOthers returns the name that another election has given a kind, or is giving it: a rename takes two commits,
// and between them the kind looks free.
func (d *decision) renamedByOthers(kind Kind) (election string, successor Kind) {
	if own := d.Kinds[kind]; own.Kind != "" {
		if own.Election == d.Election {
			return "", ""
		}
		return own.Election, own.NextName
	}
	for _, s := range d.leaving {
		if s.FormerName == kind && d.isOthers(s) {
			return s.Election, s.Kind
		}
	}
	return "", ""
}

func (d *decision) step(def Definition, former StoredKind) Step {
	own := d.Kinds[def.Kind]
	step := Step{Definition: def, Was: own}
	inForce, renamed := own.has(def), former.Kind != ""
	if renamed && own.Kind == "" {
		step.Was = former
	}
	if d.isOthers(step.Was) && d.isLive(step.Was.Election) && !inForce {
		d.lostTo[def.Kind] = step.Was.Election
	}
	switch election, successor := d.renamedByOthers(def.Kind); {
	case successor != "":
		step.Action, step.Reason = Hold, "the replicas with --election-name "+election+" have renamed it to "+string(successor)
	case inForce && d.OneShot && (!renamed || !d.decides):
		step.Action = Work
	case d.isOthers(step.Was) && (d.isLive(step.Was.Election) || !inForce && d.lostTo[def.Kind] == step.Was.Election):
		step.Action, step.Reason = Hold, "the replicas with --election-name "+step.Was.Election+" had it first"
	case inForce && (!d.decides || !renamed && own.Election == d.Election && own.Recipient == def.Recipient):
		step.Action = Work
	case !inForce && d.isStale(def.Kind, def.Digest):
		step.Action, step.Reason = Hold, "its definition has been replaced since this file was read"
	case d.anyStale && !d.decides:
		step.Action, step.Reason = Hold, "another part of this file has been replaced since it was read"
	case d.decides && renamed:
		step.Action, step.Was = Rename, former
	case d.decides:
		step.Action = Put
	case renamed:
		step.Action, step.Reason = Hold, "it is "+string(former.Kind)+" under another name, and only the leader renames"
	case own.Kind == "" && def.Kind.Family() == Deliver:
		step.Action = Offer
	case own.Kind == "" || own.Removed || own.Digest == "":
		step.Action, step.Reason = Hold, "the leader has not put it in force"
	default:
		step.Action, step.Reason = Hold, "it differs from the definition in force, in "+strings.Join(own.Settings.Differences(def.Settings), ", ")
	}
	return step
}

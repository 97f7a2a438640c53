package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// longFreeze outlasts the lease on deliveries by far, so the poller wakes up with work that another has finished.
	longFreeze = 12 * time.Second

	// shortestJump is long enough for a heartbeat to see. The repair after a shorter one may take ten minutes.
	shortestJump = 3 * time.Second

	// shortestLoss outlasts the election's lease, so that another replica takes the lead.
	shortestLoss = 4500 * time.Millisecond
)

// fault is one entry of the plan.
type fault struct {
	kind     *faultKind
	alone    bool          // it waits until all else has recovered, and the next waits for it
	after    time.Duration // from the start of the one before
	lasts    time.Duration
	atWorker bool // aimed at the replica that is at work just then
	pick     int  // makes every other choice
}

// plan is a series of rounds, each with all of faultKinds in a new order. Every third round begins with loneKinds.
// Faults last from well below the election's lease to well above.
func plan(opts options) []fault {
	random := rand.New(rand.NewPCG(opts.seed, 0))
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(random.Float64()*float64(most-least))).Round(time.Millisecond)
	}
	var faults []fault
	for round := 0; len(faults) < opts.faults; round++ {
		if round%3 == 0 {
			for i := range loneKinds {
				faults = append(faults, fault{
					kind: &loneKinds[i], alone: true, lasts: between(2*time.Second, 4*time.Second), atWorker: true, pick: random.IntN(1200),
				})
			}
		}
		for _, i := range random.Perm(len(faultKinds)) {
			f := fault{
				kind:     &faultKinds[i],
				after:    between(0, 2*opts.span/time.Duration(opts.faults)),
				lasts:    between(500*time.Millisecond, 5500*time.Millisecond),
				atWorker: random.IntN(4) > 0 || round == 0,
				pick:     random.IntN(1200),
			}
			if f.kind.name == freeze.name && round%3 == 1 {
				f.lasts = longFreeze
			}
			if f.kind.name == jump.name {
				f.lasts = max(f.lasts, shortestJump)
			}
			if f.kind.name == reloadAndLoss.name {
				f.lasts, f.atWorker = max(f.lasts, shortestLoss), true
			}
			faults = append(faults, f)
		}
		faults = slices.DeleteFunc(faults, func(f fault) bool { return !opts.wants(*f.kind) })
	}
	if opts.election == byBoth {
		return leaveEtcdMidway(faults[:opts.faults], opts)
	}
	return faults[:opts.faults]
}

// leaveEtcdMidway has the replicas go on with no etcd after half of the faults, and after all that need it.
// The leader is then killed and frozen alone once more, so that jobs are timed under both elections.
func leaveEtcdMidway(faults []fault, opts options) []fault {
	half := min((len(faults)+len(loneKinds))/2, len(faults))
	before, after := slices.Clone(faults[:half]), []fault{{kind: &leaveEtcd, alone: true}}
	for i := range loneKinds[:2] {
		if opts.wants(loneKinds[i]) {
			after = append(after, fault{kind: &loneKinds[i], alone: true, lasts: 3 * time.Second, atWorker: true})
		}
	}
	for _, f := range faults[half:] {
		if f.kind.needsEtcd() {
			before = append(before, f)
		} else {
			after = append(after, f)
		}
	}
	return append(before, after...)
}

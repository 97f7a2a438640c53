package main

import (
	"slices"
	"testing"
)

func TestASeedFixesThePlanAndEachRoundHasEveryFault(t *testing.T) {
	opts := options{seed: 7, faults: len(loneKinds) + 3*len(faultKinds), span: shortestRun, election: byEtcd}
	faults := plan(opts)
	if !slices.Equal(faults, plan(opts)) {
		t.Error("one seed gave two plans")
	}
	if opts.seed++; slices.Equal(faults, plan(opts)) {
		t.Error("two seeds gave one plan")
	}
	var kinds []int
	firstRound := len(loneKinds) + len(faultKinds)
	for _, round := range [][]fault{faults[:firstRound], faults[firstRound:][:len(faultKinds)], faults[firstRound+len(faultKinds):]} {
		seen := map[string]bool{}
		for _, f := range round {
			seen[f.kind.name] = true
		}
		kinds = append(kinds, len(seen))
	}
	if want := []int{firstRound, len(faultKinds), len(faultKinds)}; !slices.Equal(kinds, want) {
		t.Errorf("kinds in each round: got %v, want %v", kinds, want)
	}
}

func TestEtcdHasNoFaultsWhileTheReplicasDoWithout(t *testing.T) {
	all := len(loneKinds) + len(faultKinds)
	for election, want := range map[string]int{byEtcd: all, byDatabase: all - len(etcdKinds), byBoth: all + 1} {
		opts := options{seed: 7, span: shortestRun, election: election}
		opts.faults = opts.kinds()
		seen := map[string]bool{}
		for _, f := range plan(opts) {
			if f.kind.needsEtcd() && (election == byDatabase || seen[leaveEtcd.name]) {
				t.Errorf("with -election %s, %q comes with no etcd", election, f.kind.name)
			}
			seen[f.kind.name] = true
		}
		if len(seen) != want {
			t.Errorf("with -election %s: got %d kinds, want %d", election, len(seen), want)
		}
	}
}

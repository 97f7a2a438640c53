package main

import (
	"slices"
	"testing"
)

func TestASeedFixesThePlanAndEachRoundHasEveryFault(t *testing.T) {
	opts := options{seed: 7, faults: len(loneKinds) + 3*len(faultKinds), span: shortestRun}
	faults := plan(opts)
	if !slices.Equal(faults, plan(opts)) {
		t.Error("one seed gave two plans")
	}
	if opts.seed++; slices.Equal(faults, plan(opts)) {
		t.Error("two seeds gave one plan")
	}
	var kinds []int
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

package engine

import (
	"slices"
	"testing"
)

func TestAStaleProcessChangesNothing(t *testing.T) {
	file := []Definition{{Kind: "deliver:new", Digest: "1"}, {Kind: "deadline:changed", Digest: "2"}, {Kind: "deadline:same", Digest: "1"}}
	stored := func(kind Kind) StoredKind { return StoredKind{Kind: kind, Digest: "1", Election: "e"} }
	for _, c := range []struct {
		leader string
		stale  bool
		want   []Action
	}{
		{"me", false, []Action{Rename, Put, Work}},
		{"me", true, []Action{Hold, Hold, Work}},
		{"other", true, []Action{Hold, Hold, Work}},
	} {
		s := registryState{Leader: c.leader, Kinds: map[Kind]StoredKind{}}
		for _, kind := range []Kind{"deliver:added", "deadline:changed", "deadline:same"} {
			s.Kinds[kind] = stored(kind)
		}
		if c.stale {
			s.Replaced = replacements{"deliver:added " + absent: {At: 1, Times: 1}}
		}
		var got []Action
		for _, step := range (&Registry{Identity: Identity{Process: "me", Election: "e"}, file: file, reading: &reading{}}).decide(s, false).Steps {
			got = append(got, step.Action)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAKindIsNotTakenAtAnyStageOfAnotherElectionsRename(t *testing.T) {
	const old, renamed Kind = "deadline:purge", "deadline:sweep"
	for _, stored := range []StoredKind{
		{Kind: old, Digest: "1", Election: "theirs", FirstElection: "theirs"},
		{Kind: old, Digest: "1", Election: "theirs", Removed: true, NextName: renamed},
		{Kind: renamed, Digest: "1", Election: "theirs", FirstElection: "theirs", FormerName: old},
	} {
		s := registryState{Leader: "me", Others: []string{"theirs"}, Kinds: map[Kind]StoredKind{stored.Kind: stored}}
		r := Registry{Identity: Identity{Process: "me", Election: "ours"}, file: []Definition{{Kind: old, Digest: "1"}}, reading: &reading{}}
		if steps := r.decide(s, false).Steps; len(steps) != 1 || steps[0].Action != Hold {
			t.Errorf("with %+v: got %+v", stored, steps)
		}
	}
}

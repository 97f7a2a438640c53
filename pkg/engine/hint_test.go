package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/engine"
)

func TestWhatAHintWakes(t *testing.T) {
	const all = "publish release deadline:a deadline:b deliver:site"
	for payload, want := range map[engine.Hint]string{
		"": all, "42": all, `{"id": 7}`: all, "Publish!": all, "prune": all,
		"publish":                 "publish",
		"deadline":                "deadline:a deadline:b",
		" deadline:b , deliver\n": "deadline:b deliver:site",
		"deadline:gone":           "",
		engine.ArticlesHint:       "publish release deliver:site",
	} {
		woken := slices.DeleteFunc(strings.Fields(all+" prune"), func(kind string) bool { return !payload.Concerns(engine.Kind(kind)) })
		if got := strings.Join(woken, " "); got != want {
			t.Errorf("%q wakes %q, want %q", payload, got, want)
		}
	}
}

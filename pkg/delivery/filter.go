package delivery

import (
	"path"
	"strings"

	"github.com/presstime/presstime/pkg/setting"
)

// EventFilter checks the setting events, for Traits. Without it, a sink takes every event.
func EventFilter(patterns []string) ([]string, error) {
	if patterns == nil {
		return []string{"*"}, nil
	}
	if len(patterns) == 0 {
		return nil, setting.Errorf("events", "is empty: list some, or leave it out to get all")
	}
	for _, pattern := range patterns {
		if !canMatch(pattern) {
			return nil, setting.Errorf("events", "%q matches no event; there are article.published, article.up, article.down, deadline.NAME, schedule.NAME and job.failed", pattern)
		}
	}
	return patterns, nil
}

func canMatch(pattern string) bool {
	for _, eventType := range []string{Published, Up, "article.down", "job.failed"} {
		if matched, _ := path.Match(pattern, eventType); matched && !strings.ContainsAny(pattern, `?[\`) {
			return true
		}
	}
	start, _, open := strings.Cut(pattern, "*")
	for _, family := range []string{"deadline.", "schedule."} {
		if (len(start) > len(family) && strings.HasPrefix(start, family)) || (open && strings.HasPrefix(family, start)) {
			return true
		}
	}
	return false
}

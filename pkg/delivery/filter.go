package delivery

import (
	"regexp"
	"slices"
	"strings"

	"github.com/presstime/presstime/pkg/setting"
)

// emitted is a type that presstime.emit accepts, with * for any part of it.
var emitted = regexp.MustCompile(`^[\w*-]+(\.[\w*-]+)*$`)

// EventFilter checks the setting events, for Traits. Without it, a sink takes what a bare * does: see presstime.takes.
func EventFilter(patterns []string) ([]string, error) {
	if patterns == nil {
		return []string{"*"}, nil
	}
	if len(patterns) == 0 {
		return nil, setting.Errorf("events", "is empty: list some, or leave it out to get those of articles, rules, schedules and failures")
	}
	for _, pattern := range patterns {
		if !canMatch(pattern) {
			return nil, setting.Errorf("events", "%q matches no event; there are article.published, article.up, article.down, article.updated, "+
				"release.published, release.blocked, news.missed, deadline.NAME, schedule.NAME, job.failed, and the types that you give to presstime.emit", pattern)
		}
	}
	return patterns, nil
}

func canMatch(pattern string) bool {
	matches := func(eventType string) bool { return Matches(pattern, eventType) }
	if slices.ContainsFunc(ArticleEvents, matches) || matches("job.failed") {
		return true
	}
	start, _, open := strings.Cut(pattern, "*")
	for _, family := range []string{"deadline.", "schedule."} {
		if (len(start) > len(family) && strings.HasPrefix(start, family)) || (open && strings.HasPrefix(family, start)) {
			return true
		}
	}
	return emitted.MatchString(pattern) && !InOwnFamily(pattern)
}

package delivery

import (
	"regexp"
	"slices"
	"strings"
)

// TestEvent is the type of what `poller check --send` sends.
const TestEvent = "presstime.test"

// ArticleEvents are the types that only an installation with articles has.
var ArticleEvents = []string{"article.published", "article.up", "article.down", "article.updated", "release.published", "release.blocked", "news.missed"}

// ownFamilies are the first words of Presstime's own types. presstime.own_event has the same list.
var ownFamilies = []string{"article", "deadline", "schedule", "job", "presstime", "release", "news"}

// InOwnFamily reports whether a type or pattern starts with a word that presstime.emit refuses.
func InOwnFamily(pattern string) bool {
	family, _, _ := strings.Cut(pattern, ".")
	return slices.Contains(ownFamilies, strings.ToLower(family))
}

// Matches reports whether a pattern of the setting events takes one of Presstime's own types.
func Matches(pattern, eventType string) bool {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(eventType)
}

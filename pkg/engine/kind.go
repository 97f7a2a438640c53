package engine

import (
	"strings"
)

// Family is a family of a poller's work.
type Family string

// The parts.
const (
	Publish     Family = "publish"
	Takedown    Family = "takedown"
	Release     Family = "release" // it needs Publish too
	Deadline    Family = "deadline"
	Schedule    Family = "schedule"
	Deliver     Family = "deliver"      // any sink
	ArticleSink Family = "article sink" // one that is sent articles, and not only events
	Prune       Family = "prune"
)

// FamilyOf returns the family of a kind, such as deadline for deadline:orders.
func FamilyOf(kind string) Family {
	family, _, _ := strings.Cut(kind, ":")
	return Family(family)
}

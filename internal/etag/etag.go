// Package etag reads the header If-Match.
package etag

import (
	"slices"
	"strings"
)

// Matches reports whether a header allows a change to what has one of these tags. A blank header or * allows any.
func Matches(ifMatch string, tags ...string) bool {
	for tag := range strings.SplitSeq(ifMatch, ",") {
		// A proxy that compresses marks the tag as weak, and a shell eats its quotes.
		if slices.Contains(tags, `"`+strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)+`"`) {
			return true
		}
	}
	ifMatch = strings.TrimSpace(ifMatch)
	return ifMatch == "" || ifMatch == "*"
}

package news

import (
	"slices"
	"strings"
)

// This file reads the header If-Match.

// etagMatches reports whether a header allows a change to what has one of these tags. A blank header or * allows any.
func etagMatches(ifMatch string, tags ...string) bool {
	for tag := range strings.SplitSeq(ifMatch, ",") {
		// A proxy that compresses marks the tag as weak, and a shell eats its quotes.
		if slices.Contains(tags, `"`+strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)+`"`) {
			return true
		}
	}
	ifMatch = strings.TrimSpace(ifMatch)
	return ifMatch == "" || ifMatch == "*"
}

package article

import (
	"slices"
)

// Copy is where one sink has one article. The outbox reads it with the article, the sink adds
// to it, and the outbox stores it in presstime.copy.
type Copy struct {
	Store     string   // the folder, bucket or index
	Paths     []string // in the store: pages, or the indices behind an alias
	Unreached []string // addresses outside the store

	// These last for one batch.
	URLs         []string // the article's static_url, then those that it had
	Ceded        []string // addresses that it had, and another article has now
	CededPaths   []string // the pages at those, which may still show it
	Page         string   // the path that static_url is to name; empty is the one for the article's date
	LeastVersion int64    // that of a Conflict, after which the article was read again
}

// MoveTo notes the sink's store. What it put in another is no longer its to change: a copy of the
// database that is given a folder of its own must not remove the pages of the original.
func (r *Copy) MoveTo(store string, address func(store, path string) string) {
	if r.Store == store {
		return
	}
	for _, path := range r.Paths {
		r.Unreached = AddMissing(r.Unreached, address(r.Store, path))
	}
	r.Store, r.Paths = store, nil
}

// AddMissing appends those of more that the list lacks. It never changes the list that it is given.
func AddMissing(list []string, more ...string) []string {
	for _, text := range more {
		if !slices.Contains(list, text) {
			list = append(slices.Clip(list), text)
		}
	}
	return list
}

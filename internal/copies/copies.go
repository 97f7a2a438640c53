// Package copies is what the outbox and a pages or search sink tell each other of where an article is shown.
package copies

import (
	"fmt"
	"slices"
)

// Record is where one sink has one article. The outbox reads it with the article, the sink adds
// to it, and the outbox stores it in presstime.copy.
type Record struct {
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
func (r *Record) MoveTo(store string, address func(store, path string) string) {
	if r.Store == store {
		return
	}
	for _, path := range r.Paths {
		r.Unreached = Add(r.Unreached, address(r.Store, path))
	}
	r.Store, r.Paths = store, nil
}

// Add appends those of more that the list lacks. It never changes the list that it is given.
func Add(list []string, more ...string) []string {
	for _, text := range more {
		if !slices.Contains(list, text) {
			list = append(slices.Clip(list), text)
		}
	}
	return list
}

// Conflict is the outcome of a write that met a higher version. Either the article has changed since
// it was read, or that version is not Presstime's. Reading it again settles both.
type Conflict struct{ Version int64 }

func (c Conflict) Error() string {
	return fmt.Sprintf("the index has version %d of the document, and something else keeps raising it", c.Version)
}

// Fault is how a destination differs from the database.
type Fault string

// The faults.
const (
	Missing Fault = "missing" // a visible article is not there
	Stale   Fault = "stale"   // it is there with other text, or twice
	Extra   Fault = "extra"   // something is there without a visible article
)

// Finding is one difference.
type Finding struct {
	Fault     Fault
	ArticleID int64
	NewsID    *int64
	Address   string

	Unrecorded bool // it is missing, and nothing says that it ever was there
}

// Entry is a page or document of Presstime's own shape that a destination has.
type Entry struct {
	ArticleID int64
	Path      string // for a Record; empty if the sink looks there anyway
	Address   string
}

package delivery

import (
	"fmt"
)

// This file is what the outbox and a pages or search sink tell each other of where an article is shown.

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

package engine

import (
	"cmp"
	"slices"
	"time"
)

// replacements has the latest of each definition, by its kind and digest.
type replacements map[string]replacement

// replacement is zero if there has been none.
type replacement struct {
	At, Age float64 // in seconds, by the database's clock
	Times   int64   // with those before it
}

func (r replacements) of(kind Kind, digest string) replacement { return r[string(kind)+" "+digest] }

func (r replacement) within(span time.Duration) bool { return r.Age >= 0 && r.Age < span.Seconds() }

// reading is one time that a process read its file.
type reading struct {
	at    time.Time
	known replacements // those from before then; nil until the database has been read
}

// learn notes which replacements came before the reading. That may be long after it, if the database was out of reach.
func (r *reading) learn(s registryState) {
	if r.known == nil {
		r.known = replacements{}
		for key, replaced := range s.Replaced {
			if !replaced.within(s.askedAt.Sub(r.at)) {
				r.known[key] = replaced
			}
		}
	}
}

// CarryOn is for a reload that nobody asked for. A kind counts as read anew only if it has changed, come or gone. One that this
// process had to leave to others is its own again only if the file itself was edited: a new secret or template is no rollback.
func (r *Registry) CarryOn(before *Registry, edited bool) {
	latest := r.reading
	r.reading, r.reread, r.stale, r.lostTo = before.reading, before.reread, before.stale, before.lostTo
	for _, def := range slices.Concat(before.file, r.file) {
		if before.digestOf(def.Kind) == r.digestOf(def.Kind) {
			continue
		}
		if r.reread[def.Kind] = latest; edited {
			delete(r.stale, def.Kind)
			delete(r.lostTo, def.Kind)
		}
	}
}

func (r *Registry) digestOf(kind Kind) string {
	if i := slices.IndexFunc(r.file, func(def Definition) bool { return def.Kind == kind }); i >= 0 {
		return r.file[i].Digest
	}
	return absent
}

// isStale reports whether a definition has been replaced since it was read. The count tells that when
// the clock has jumped, and the age when a restore has set the count back.
func (d *decision) isStale(kind Kind, digest string) bool {
	read := cmp.Or(d.reread[kind], d.reading)
	now, known := d.Replaced.of(kind, digest), read.known.of(kind, digest)
	return d.stale[kind] || now.Times > known.Times || now.At != 0 && now.At != known.At && now.within(d.askedAt.Sub(read.at))
}

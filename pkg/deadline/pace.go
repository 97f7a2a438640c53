package deadline

import (
	"cmp"
	"slices"
	"time"
)

const (
	// watchInterval is the pace while an operator may act: on a pause, or on rows in trouble.
	watchInterval = time.Second

	// After a probe that costs more as the table or its failures grow, the next one of its sort waits
	// this many times as long as it took. Counting rests longest, as nothing waits for it.
	restFactor      = 10
	countRestFactor = 200
	quickCount      = 10 * time.Millisecond

	// Looking for placeholders only serves the log, and may pass over many that do not match where.
	placeholderRestFactor = 2000

	longestLinger = 30 * time.Millisecond

	// Passing over parked rows earns a longer rest, for as long as an edit is still seen within seconds.
	parkedRestFactor = 50
	maxParkedRest    = 3 * time.Second
)

// probeOptions is what one probe does, beyond asking for a pause and for retries.
type probeOptions struct {
	Scan              bool       // find due rows
	Since             *time.Time // only those that fell due after this, so that parked rows cost nothing
	Count             bool       // count the rows that are not due yet
	DropStaleFailures bool       // drop the failures of rows that were edited or have left the rule
	FindPlaceholders  bool       // say whether any row has a due before 1971

	// What standbys are to expect after a whole scan: the longest rest, and how soon the next comes.
	Rest, NextWithin time.Duration
}

// Whole reports whether it scans all of the rule's rows.
func (o probeOptions) Whole() bool { return o.Scan && o.Since == nil }

// pace decides when to probe, and how far. It only saves work: what is due, the database decides.
type pace struct {
	interval time.Duration
	ordered  bool // the due column sorts by time, so a part of it can be scanned

	pollAt, dueAt, watchAt   time.Time     // reasons to wake; a zero dueAt or watchAt is none
	sweepAt, countAt, dropAt time.Time     // the ends of rests
	placeholdersAt           time.Time     // and of that after a look for placeholders
	swept                    time.Time     // the last whole scan, by the database's clock
	counting                 time.Duration // what the last count took
	scanning                 time.Duration // and the last scan
	rest                     time.Duration // what the last whole scan earned
	known                    []knownRow    // the next to fall due, in order
	paused, hasFailures      bool
}

// knownRow is one that the last scan saw coming.
type knownRow struct {
	key string
	at  time.Time
}

// arrived returns the known rows whose time has come, which need no probe. It first waits for one that a probe would make late.
func (p *pace) arrived() (keys []string) {
	if len(p.known) > 0 && time.Until(p.known[0].at) < min(2*p.scanning, longestLinger) {
		time.Sleep(time.Until(p.known[0].at))
	}
	for now := time.Now(); len(p.known) > 0 && !p.known[0].at.After(now); p.known = p.known[1:] {
		keys = append(keys, p.known[0].key)
	}
	return keys
}

func newPace(p *plan) pace {
	return pace{interval: cmp.Or(p.interval, p.defaultInterval()), ordered: !p.IsText()}
}

// mayCount puts off a slow count that would make a row late, but not for ever.
func (p *pace) mayCount(now time.Time) bool {
	inTheWay := p.counting > quickCount && !p.dueAt.IsZero() && p.dueAt.Sub(now) < 2*p.counting
	return !now.Before(p.countAt) && (!inTheWay || now.Sub(p.countAt) > time.Minute)
}

func (p *pace) options(now time.Time) probeOptions {
	polling := !now.Before(p.pollAt)
	wanted := polling || (!p.dueAt.IsZero() && !now.Before(p.dueAt))
	o := probeOptions{DropStaleFailures: !p.watchAt.IsZero() && !now.Before(p.dropAt)}
	switch {
	case wanted && !now.Before(p.sweepAt) && (polling || !p.ordered):
		o = probeOptions{Scan: true, DropStaleFailures: true, Count: !p.ordered || p.mayCount(now), Rest: 2 * p.rest, NextWithin: max(p.interval, 2*p.rest)}
		o.FindPlaceholders = o.Count && !now.Before(p.placeholdersAt)
	case wanted && p.ordered:
		o.Scan, o.Since = true, new(p.swept)
	}
	return o
}

// note takes in what a probe found.
func (p *pace) note(o probeOptions, found probe, start, end time.Time) {
	took := end.Sub(start)
	rest := restFactor * took
	parkedRest := max(rest, min(parkedRestFactor*took, maxParkedRest))
	if found.HasFailures && p.ordered {
		rest = parkedRest
	}
	if o.DropStaleFailures {
		p.dropAt = later(start.Add(watchInterval), end.Add(parkedRest))
	}
	if o.Count {
		p.countAt, p.counting = end.Add(countRestFactor*took), took
	}
	if o.FindPlaceholders {
		p.placeholdersAt = end.Add(placeholderRestFactor * took)
	}
	if o.Scan {
		p.dueAt, p.known, p.scanning = time.Time{}, nil, took
		for i := range slices.Backward(found.NextIn) {
			if p.dueAt = in(end, &found.NextIn[i]); p.ordered && !found.Paused {
				p.known = slices.Insert(p.known, 0, knownRow{found.NextKeys[i], p.dueAt})
			}
		}
		if o.Since == nil {
			p.swept, p.pollAt, p.sweepAt, p.rest = found.Now, start.Add(p.interval), end.Add(rest), rest
		} else if !start.Before(p.pollAt) { // the sweep is resting, and still owed
			p.pollAt = earlier(start.Add(p.interval), p.sweepAt)
		}
	}
	p.watchAt = time.Time{}
	if found.HasFailures || found.Paused {
		p.watchAt = earlier(start.Add(watchInterval), in(end, found.RetryIn))
	}
	if found.Dropped > 0 {
		p.pollAt = end
	}
	if p.paused && !found.Paused { // the rest that a paused backlog has earned is not to delay its drain
		p.pollAt, p.sweepAt = end, end
	}
	p.paused, p.hasFailures = found.Paused, found.HasFailures
}

// soon asks for another scan without waiting for the interval: due rows were locked by someone else.
func (p *pace) soon(now time.Time) { p.pollAt = earlier(p.pollAt, now.Add(watchInterval)) }

// wait is never zero, which would say that more is due.
func (p *pace) wait(now time.Time) time.Duration {
	scanAt := earlier(p.pollAt, p.dueAt)
	if !p.ordered {
		scanAt = later(scanAt, p.sweepAt)
	}
	return max(earlier(scanAt, p.watchAt).Sub(now), time.Microsecond)
}

func in(from time.Time, seconds *float64) time.Time {
	if seconds == nil {
		return time.Time{}
	}
	return from.Add(time.Duration(*seconds * float64(time.Second)))
}

// earlier ignores b if it is zero.
func earlier(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

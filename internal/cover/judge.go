package cover

import (
	"time"

	"github.com/presstime/presstime/internal/schema"
)

const (
	// foreseenGrace is how long the leader has for a job that it saw coming, and between two batches.
	foreseenGrace = 200 * time.Millisecond

	// newJobGrace is how long it has for a job that it may only just have learnt of.
	newJobGrace = 300 * time.Millisecond

	// pollGrace is how long it has for a job that it finds by polling, on top of the interval.
	pollGrace = 50 * time.Millisecond
)

// queue is a kind as one look saw it. All times in this file are the database's.
type queue struct {
	Now     time.Time  `db:"now"`
	Kind    string     `db:"kind"`
	Due     bool       `db:"due"`
	Busy    bool       `db:"busy"`     // somebody has a batch or a run under way
	FellDue *time.Time `db:"fell_due"` // the first of the due jobs whose time came after the look before
	Next    *time.Time `db:"next"`
	DoneAt  *time.Time `db:"done_at"` // its latest job
}

// watched is what is kept of a queue until the next look.
type watched struct {
	queue

	coverAt time.Time // when to cover it, unless somebody gets to work first; zero if nothing is waiting
}

// judge decides, from one look to the next, which kinds the leader has missed.
type judge struct {
	polls map[string]time.Duration // the intervals of the kinds whose new jobs may come with no hint
	last  map[string]watched
}

// decide returns the kinds to cover, and by when to look again. connections says how many kinds of a family one poller can work on at once.
func (j *judge) decide(queues []queue, connections func(schema.Part) int) (missed []string, lookAt time.Time) {
	now, busy := queues[0].Now, map[schema.Part]int{}
	for _, q := range queues {
		if q.Busy {
			busy[schema.PartOf(q.Kind)]++
		}
	}
	lookAt = now.Add(time.Hour)
	current := map[string]watched{}
	for _, q := range queues {
		w := watched{queue: q}
		// A leader with all its connections in use is not at fault, and a standby's would only add to the load.
		occupied := q.Busy || busy[schema.PartOf(q.Kind)] >= max(connections(schema.PartOf(q.Kind)), 1)
		if q.Due && !occupied {
			w.coverAt = j.coverAt(q)
		}
		switch {
		case !q.Due:
		case occupied:
			lookAt = sooner(lookAt, now.Add(newJobGrace))
		case w.coverAt.After(now):
			lookAt = sooner(lookAt, w.coverAt)
		default:
			missed, w.coverAt = append(missed, q.Kind), time.Time{}
			lookAt = sooner(lookAt, now.Add(foreseenGrace))
		}
		if q.Next != nil {
			lookAt = sooner(lookAt, q.Next.Add(foreseenGrace))
		}
		current[q.Kind] = w
	}
	j.last = current
	return missed, lookAt
}

// coverAt is when the leader will have had its chance at what is due.
func (j *judge) coverAt(q queue) time.Time {
	// A job's time says nothing of when it was made, unless this standby or the leader's own records foresaw it.
	last, family := j.last[q.Kind], schema.PartOf(q.Kind)
	at := q.Now.Add(max(newJobGrace, j.polls[q.Kind]+pollGrace))
	switch {
	case q.FellDue == nil:
	case last.Next != nil && !q.FellDue.Before(*last.Next):
		at = q.FellDue.Add(foreseenGrace)
	case family == schema.Deadline || family == schema.Schedule:
		at = q.FellDue.Add(newJobGrace)
	}
	// A job that was foreseen does not wait for a newer one with an earlier time.
	if q.FellDue != nil && last.Next != nil && q.FellDue.Before(*last.Next) && (q.DoneAt == nil || q.DoneAt.Before(*last.Next)) {
		at = sooner(at, last.Next.Add(foreseenGrace))
	}
	progressed := q.DoneAt != nil && (last.DoneAt == nil || !q.DoneAt.Equal(*last.DoneAt))
	if !last.coverAt.IsZero() && !progressed {
		at = sooner(at, last.coverAt)
	}
	if q.DoneAt != nil && q.DoneAt.Add(foreseenGrace).After(at) {
		at = q.DoneAt.Add(foreseenGrace)
	}
	return at
}

func sooner(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

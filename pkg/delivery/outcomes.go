package delivery

import "time"

// LongestHold bounds a SlowDown, which keeps the first attempt after an outage within 30 s of its end.
const LongestHold = 25 * time.Second

// SlowDown is an outage whose length the destination has named.
type SlowDown struct {
	Err  error
	Wait time.Duration
}

func (e SlowDown) Error() string { return e.Err.Error() }

// Gone is the answer of a destination that wants nothing more. It pauses the sink, which keeps its backlog.
type Gone struct{ Err error }

func (e Gone) Error() string { return e.Err.Error() }

package jobs

import "time"

// Policy says how a failing row is retried.
type Policy struct {
	MaxAttempts int           // after which it is parked
	Backoff     time.Duration // the first wait; it doubles, up to five minutes
}

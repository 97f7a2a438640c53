package pg

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// Sleep waits, and returns false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// SleepExactly is for the last few milliseconds before a time. Go's timers fire up to one late, and the system's do not.
func SleepExactly(until time.Time) {
	for left := time.Until(until); left > 0; left = time.Until(until) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(left.Nanoseconds()))) // a signal only ends it early
	}
}

package engine

import (
	"log/slog"
	"time"
)

// This file logs a lasting failure once a minute, and its end once.

// RepeatEvery is how often a failure that lasts is logged.
const RepeatEvery = time.Minute

// FailureLog is the record of one thing that can fail. It is for one goroutine.
type FailureLog struct {
	To   *slog.Logger
	With string // the thing, as the subject of a sentence

	warned time.Time
}

// Note records an attempt's error, or with nil that it succeeded.
func (l *FailureLog) Note(err error) {
	switch {
	case err != nil && (l.warned.IsZero() || time.Since(l.warned) > RepeatEvery):
		l.warned = time.Now()
		l.To.Warn(l.With+" is failing", "error", err)
	case err == nil && !l.warned.IsZero():
		l.warned = time.Time{}
		l.To.Info(l.With + " works again")
	}
}

package main

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"
)

const watchInterval = 250 * time.Millisecond

//go:embed watch.sql
var watchSQL string

// line is a fact from the views that any operator can read.
type line struct {
	Label   string `db:"label"`
	Subject string `db:"subject"`
	Detail  string `db:"detail"`
	At      string `db:"at"` // tells apart events that read the same
}

// watch reports what the pollers do, and keeps the programs running, until ctx ends.
func (s *stack) watch(ctx context.Context) error {
	var shown []line
	var lastFailure string
	for {
		for _, p := range s.programs {
			if err := p.tend(s.screen); err != nil {
				return err
			}
		}
		var lines []line
		if err := s.db.SelectContext(ctx, &lines, watchSQL); err == nil {
			s.show(lines, shown)
			shown, lastFailure = lines, ""
		} else if ctx.Err() == nil && err.Error() != lastFailure {
			// Someone may be trying out a fault, so carry on.
			lastFailure = err.Error()
			s.screen.event("error", "read the views: "+lastFailure)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
	}
}

func (s *stack) show(lines, shown []line) {
	for _, l := range lines {
		if slices.Contains(shown, l) {
			continue
		}
		for _, p := range s.programs {
			if l.Label == "leader" && l.Subject == p.name {
				l.Detail = fmt.Sprintf("to kill it: kill -9 %d", p.process.PID())
			}
		}
		s.screen.event(l.Label, strings.TrimRight(l.Subject+"  "+l.Detail, " "))
	}
}

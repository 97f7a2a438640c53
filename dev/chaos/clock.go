package main

import (
	"errors"
	"time"
)

// clockJump is known to model/1-changes.sql, which takes it off the times that the database noted.
const clockJump = 2 * time.Hour

// putClockRight then does what the manual asks of an operator: it reads the dashboard, and resets the schedules.
func (s *site) putClockRight() error {
	if err := s.clock.Set(0); err != nil {
		return err
	}
	time.Sleep(time.Second) // for a run that began before
	if err := s.exec(`
		INSERT INTO chaos.reset (schedule, last_slot, last_error)
		SELECT name, (SELECT due FROM chaos.audit WHERE what = 'slot' AND title = name ORDER BY seq DESC LIMIT 1), d.last_error
		FROM unnest('{every,latest}'::text[]) name LEFT JOIN presstime.dashboard d ON d.kind = 'schedule:' || name`); err != nil {
		return err
	}
	return errors.Join(
		s.command("reset", "schedule:every"),
		s.command("reset", "schedule:latest"),
		s.exec(`UPDATE chaos.reset SET ended = now() WHERE ended IS NULL`),
	)
}

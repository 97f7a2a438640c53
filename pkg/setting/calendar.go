package setting

import (
	"time"

	"github.com/robfig/cron/v3"
)

const (
	// everyHour is the hour field of a spec that names all 24.
	everyHour = 1<<24 - 1

	// longestGap is the most years between two slots: a 29 February that is a Monday can take 40.
	longestGap = 41
)

// Calendar is the slots of a spec in a zone. The cron library is only ever given wall-clock times
// dressed as UTC, since across a change of offset it skips some slots and doubles others.
type Calendar struct {
	Spec  string // with its dialect
	Zone  *time.Location
	times *cron.SpecSchedule // nil for @every
	days  daySet
	Every time.Duration
}

// Slots lists up to limit slots of a row of presstime.schedule, from its next_slot on, that are
// in the period from (inclusive) to (exclusive). They are in the schedule's zone.
func Slots(spec, zone string, nextSlot, from, to time.Time, limit int) ([]time.Time, error) {
	c, err := StoredCalendar(spec, zone)
	if err != nil {
		return nil, err
	}
	return c.Slots(nextSlot, from, to, limit), nil
}

func (c Calendar) Slots(slot, from, to time.Time, limit int) []time.Time {
	if slot.Before(from) {
		slot = c.Next(c.Latest(slot, from.Add(-time.Nanosecond)))
	}
	var slots []time.Time
	for ; !slot.IsZero() && slot.Before(to) && len(slots) < limit; slot = c.Next(slot) {
		slots = append(slots, slot.In(c.Zone))
	}
	return slots
}

func StoredCalendar(spec, zoneName string) (Calendar, error) {
	c, err := ParseCron(cutDialect(spec))
	if err == nil {
		c.Zone, err = LoadZone(zoneName)
	}
	return c, err
}

// Next is the first slot after t, or the zero time if there is none.
func (c Calendar) Next(t time.Time) time.Time {
	t = t.Truncate(time.Second)
	switch {
	case c.times == nil:
		return t.Add(c.Every)
	case c.times.Hour&everyHour == everyHour:
		return c.nextReading(t)
	default:
		return c.nextReached(t)
	}
}

// nextWall is the first reading of the clock after t that matches. The library finds the time of day and the month.
func (c Calendar) nextWall(t time.Time) time.Time {
	for end := t.AddDate(longestGap, 0, 0); t.Before(end); t = t.Truncate(24 * time.Hour).Add(24*time.Hour - time.Second) {
		if t = c.times.Next(t); t.IsZero() || c.days.has(t) {
			return t
		}
	}
	return time.Time{}
}

// nextReading fires whenever the clock shows a matching time, so also in an hour that is repeated.
func (c Calendar) nextReading(t time.Time) time.Time {
	for span := c.spanAt(t); ; t, span = span.end.Add(-time.Second), c.spanAt(span.end) {
		wall := c.nextWall(span.wall(t))
		if wall.IsZero() {
			return wall
		}
		if slot := wall.Add(-span.offset); span.reaches(slot) {
			return slot
		}
	}
}

// nextReached fires when the clock first reaches or jumps past a matching time, so once for each.
func (c Calendar) nextReached(t time.Time) time.Time {
	span := c.spanAt(t)
	reached := span.wall(t)
	if !span.start.IsZero() {
		before := span.start.Add(-time.Second)
		reached = later(reached, c.spanAt(before).wall(before))
	}
	wall := c.nextWall(reached)
	if wall.IsZero() {
		return wall
	}
	for from := t; ; from, span = span.end, c.spanAt(span.end) {
		if slot := later(wall.Add(-span.offset), from); span.reaches(slot) {
			return slot
		}
	}
}

// Latest is the last slot that is not after t, or first if there is none after that. It bisects,
// so a long outage of a frequent schedule costs no more than a short one.
func (c Calendar) Latest(first, t time.Time) time.Time {
	if c.times == nil {
		return first.Add(t.Sub(first).Truncate(c.Every))
	}
	for high := t; high.Sub(first) >= time.Second; {
		middle := first.Add(high.Sub(first) / 2).Truncate(time.Second)
		if slot := c.Next(middle); !slot.IsZero() && !slot.After(t) {
			first = slot
		} else {
			high = middle
		}
	}
	return first
}

// Start is the window of the first slot of a schedule that begins now.
func (c Calendar) Start(now time.Time) (previous, next time.Time) {
	if c.times == nil {
		return now.Truncate(time.Second), c.Next(now)
	}
	return c.Latest(now.Truncate(time.Second).AddDate(-longestGap, 0, 0), now), c.Next(now)
}

// Before is the last slot before t. The slots of @every are counted from anchor, which is one of them.
func (c Calendar) Before(t, anchor time.Time) time.Time {
	if c.times == nil {
		anchor = anchor.Add(-max(anchor.Sub(t), 0).Truncate(c.Every) - c.Every)
	} else {
		anchor = t.Truncate(time.Second).AddDate(-longestGap, 0, 0)
	}
	return c.Latest(anchor, t.Add(-time.Nanosecond))
}

// span is a stretch of time in which a zone keeps one offset. A zero bound is open.
type span struct {
	start, end time.Time
	offset     time.Duration
}

func (c Calendar) spanAt(t time.Time) span {
	t = t.In(c.Zone)
	_, offset := t.Zone()
	start, end := t.ZoneBounds()
	if !end.IsZero() && !end.After(t) { // ZoneBounds ends a leap year a day early
		end = end.Add(24 * time.Hour)
	}
	return span{start: start, end: end, offset: time.Duration(offset) * time.Second}
}

func (s span) wall(t time.Time) time.Time { return t.UTC().Add(s.offset) }

func (s span) reaches(t time.Time) bool { return s.end.IsZero() || t.Before(s.end) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

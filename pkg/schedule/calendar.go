package schedule

import (
	"time"

	"github.com/robfig/cron/v3"

	"github.com/presstime/presstime/internal/zone"
)

// everyHour is the hour field of a spec that names all 24.
const everyHour = 1<<24 - 1

// calendar is the slots of a spec in a zone. The cron library is only ever given wall-clock times
// dressed as UTC, since across a change of offset it skips some slots and doubles others.
type calendar struct {
	spec   string
	zone   *time.Location
	fields *cron.SpecSchedule // nil for @every
	every  time.Duration
}

// Slots lists up to limit slots of a row of presstime.schedule, from its next_slot on, that are
// in the period from (inclusive) to (exclusive). They are in the schedule's zone.
func Slots(spec, zone string, nextSlot, from, to time.Time, limit int) ([]time.Time, error) {
	c, err := storedCalendar(spec, zone)
	if err != nil {
		return nil, err
	}
	slot := nextSlot
	if slot.Before(from) {
		slot = c.next(c.latest(slot, from.Add(-time.Nanosecond)))
	}
	var slots []time.Time
	for ; !slot.IsZero() && slot.Before(to) && len(slots) < limit; slot = c.next(slot) {
		slots = append(slots, slot.In(c.zone))
	}
	return slots, nil
}

func storedCalendar(spec, zoneName string) (calendar, error) {
	c, err := parseSpec(spec)
	if err == nil {
		c.zone, err = zone.Load(zoneName)
	}
	return c, err
}

// next is the first slot after t, or the zero time if the next five years have none.
func (c calendar) next(t time.Time) time.Time {
	t = t.Truncate(time.Second)
	switch {
	case c.fields == nil:
		return t.Add(c.every)
	case c.fields.Hour&everyHour == everyHour:
		return c.nextReading(t)
	default:
		return c.nextReached(t)
	}
}

// nextReading fires whenever the clock shows a matching time, so also in an hour that is repeated.
func (c calendar) nextReading(t time.Time) time.Time {
	for span := c.spanAt(t); ; t, span = span.end.Add(-time.Second), c.spanAt(span.end) {
		wall := c.fields.Next(span.wall(t))
		if wall.IsZero() {
			return wall
		}
		if slot := wall.Add(-span.offset); span.reaches(slot) {
			return slot
		}
	}
}

// nextReached fires when the clock first reaches or jumps past a matching time, so once for each.
func (c calendar) nextReached(t time.Time) time.Time {
	span := c.spanAt(t)
	reached := span.wall(t)
	if !span.start.IsZero() {
		before := span.start.Add(-time.Second)
		reached = later(reached, c.spanAt(before).wall(before))
	}
	wall := c.fields.Next(reached)
	if wall.IsZero() {
		return wall
	}
	for from := t; ; from, span = span.end, c.spanAt(span.end) {
		if slot := later(wall.Add(-span.offset), from); span.reaches(slot) {
			return slot
		}
	}
}

// latest is the last slot that is not after t, or first if there is none after that. It bisects,
// so a long outage of a frequent schedule costs no more than a short one.
func (c calendar) latest(first, t time.Time) time.Time {
	if c.fields == nil {
		return first.Add(t.Sub(first).Truncate(c.every))
	}
	for high := t; high.Sub(first) >= time.Second; {
		middle := first.Add(high.Sub(first) / 2).Truncate(time.Second)
		if slot := c.next(middle); !slot.IsZero() && !slot.After(t) {
			first = slot
		} else {
			high = middle
		}
	}
	return first
}

// start is the window of the first slot of a schedule that begins now.
func (c calendar) start(now time.Time) (previous, next time.Time) {
	if c.fields == nil {
		return now.Truncate(time.Second), c.next(now)
	}
	return c.latest(now.Truncate(time.Second).AddDate(-5, 0, 0), now), c.next(now)
}

// span is a stretch of time in which a zone keeps one offset. A zero bound is open.
type span struct {
	start, end time.Time
	offset     time.Duration
}

func (c calendar) spanAt(t time.Time) span {
	t = t.In(c.zone)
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

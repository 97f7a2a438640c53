package schedule

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/presstime/presstime/internal/precondition"
)

const slotLayout = "Mon 2006-01-02 15:04:05 -07:00"

// quartzWeekday is a spec that may come from Quartz, where the weekdays have other numbers.
var quartzWeekday = regexp.MustCompile(`^(\S+ ){3}\? \S+ \d\S*$`)

// registeredState is the schedule's state as it would be once this poller had registered it.
func (s *Schedule) registeredState(ctx context.Context) (state, error) {
	s.stored = s.own()
	r, err := s.read(ctx, s.kind, time.Now())
	if err != nil || (r.Spec == s.stored.spec && r.Timezone == s.stored.zone.String()) {
		return r.state, err
	}
	if err := s.db.GetContext(ctx, &r.Now, `SELECT now()`); err != nil {
		return r.state, fmt.Errorf("read the database's clock: %w", err)
	}
	r.NextSlot = s.stored.next(r.Now)
	return r.state, nil
}

// upcoming is the first slot after now.
func (s *Schedule) upcoming(at state) time.Time {
	if at.NextSlot.After(at.Now) {
		return at.NextSlot
	}
	return s.stored.next(s.stored.latest(at.NextSlot, at.Now))
}

func (s *Schedule) format(slot time.Time) string { return slot.In(s.stored.zone).Format(slotLayout) }

// Check has the database plan the schedule's SQL. Its notes have the next three slots.
func (s *Schedule) Check(ctx context.Context) ([]string, error) {
	at, err := s.registeredState(ctx)
	if err != nil {
		return nil, err
	}
	notes := []string{fmt.Sprintf("The next slots of %q in %s:", s.stored.spec, s.stored.zone)}
	for slot := s.upcoming(at); len(notes) <= 3 && !slot.IsZero(); slot = s.stored.next(slot) {
		notes = append(notes, "  "+s.format(slot))
	}
	if quartzWeekday.MatchString(s.stored.spec) {
		notes = append(notes, "Here 1 is Monday; in Quartz it is Sunday. A name such as MON means the same in both.")
	}
	for _, statement := range s.statements {
		if !statement.Plannable() {
			return append(notes, "Its sql is planned only up to the first statement that is not a query or a change of rows."), nil
		}
		warnings, err := precondition.Plan(ctx, s.guests, s.stored.zone, string(statement))
		if notes = append(notes, warnings...); err != nil {
			return notes, fmt.Errorf("sql: %w", err)
		}
	}
	return notes, nil
}

// Preview says what a pass would do.
func (s *Schedule) Preview(ctx context.Context) (string, error) {
	at, err := s.registeredState(ctx)
	if err != nil {
		return "", err
	}
	var text string
	switch {
	case at.Paused:
		return "paused", nil
	case at.NextSlot.After(at.Now):
		text = "no slot is due"
	case s.firstToRun(at).After(at.Now):
		text = "would skip the slots since " + s.format(at.NextSlot)
	case s.missed == missedAll:
		text = "would run each slot since " + s.format(at.NextSlot)
	default:
		text = "would run the slot of " + s.format(s.firstToRun(at))
	}
	if at.queuedIsDue() {
		text += "; a trigger or retry would run"
	}
	return text + "; the next is " + s.format(s.upcoming(at)), nil
}

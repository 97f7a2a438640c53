package schedule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/presstime/presstime/pkg/poll"
)

// maxSkipped is how many skipped slots one statement records.
const maxSkipped = 5000

// Pass implements poll.Task. It makes at most one run.
func (s *Schedule) Pass(ctx context.Context) (poll.Result, error) {
	if s.pending {
		if err := s.Register(ctx); err != nil || s.pending {
			return poll.Result{Wait: pollInterval}, err
		}
	}
	r, err := s.read(ctx, s.kind, s.staleAt)
	if err != nil {
		return poll.Result{}, err
	}
	idle := poll.Result{Wait: max(time.Until(r.asked.Add(pollInterval)), time.Microsecond)}
	if !r.stored {
		idle.Outage = errors.New("the schedule has been forgotten: remove it from the configuration, or restart the poller to have it back")
		return idle, nil
	}
	if s.stored.spec != r.Spec || s.stored.zone.String() != r.Timezone {
		stored, err := storedCalendar(r.Spec, r.Timezone)
		if err != nil {
			return poll.Result{}, fmt.Errorf("read the stored spec: %w", err)
		}
		s.stored = stored
	}

	result, dueAt := idle, r.NextSlot
	queued := r.QueuedAt != nil && r.QueuedAt.Before(dueAt)
	if queued {
		dueAt = *r.QueuedAt
	}
	switch {
	case r.Paused:
	case dueAt.After(r.Now):
		s.staleAt = r.replied.Add(min(dueAt.Sub(r.Now), time.Hour))
		result.Wait = max(min(idle.Wait, time.Until(s.staleAt)), time.Microsecond)
	case queued:
		result, err = s.run(ctx, run{Key: *r.QueuedKey})
	default:
		result, err = s.catchUp(ctx, r.state)
	}

	// In a rolling update two versions are at work. Both follow the one that started last, so
	// neither resets the other's slots.
	if own := s.own(); own.spec != r.Spec || own.zone.String() != r.Timezone {
		result.Outage = fmt.Errorf("poller %s has %q in %s, but follows %q in %s, which a poller started later registered: give them the same configuration",
			s.poller, own.spec, own.zone, r.Spec, r.Timezone)
	}
	return result, err
}

// catchUp deals with a next slot that has come, and with any that have come after it.
func (s *Schedule) catchUp(ctx context.Context, at state) (poll.Result, error) {
	slot := s.firstToRun(at)
	if s.missed == missedSkip && slot.After(at.NextSlot) {
		return s.skip(ctx, at.NextSlot, slot)
	}
	next := s.stored.next(slot)
	if next.IsZero() {
		return poll.Result{}, fmt.Errorf("%q has no slot in the five years after %s", at.Spec, slot.Format(time.RFC3339))
	}
	result, err := s.run(ctx, run{Seen: at.NextSlot, Slot: slot, Next: next})
	// Having caught up ends `poller once`, even if the SQL takes longer than the time between slots.
	if next.After(at.Now) && !at.queuedIsDue() {
		result.Wait = max(result.Wait, time.Microsecond)
	}
	return result, err
}

// firstToRun is the first slot that the missed policy does not pass over. It may be in the future.
func (s *Schedule) firstToRun(at state) time.Time {
	if s.missed == missedAll {
		return at.NextSlot
	}
	latest := s.stored.latest(at.NextSlot, at.Now)
	if s.missed == missedSkip && at.Now.Sub(latest) > s.grace {
		return s.stored.next(latest)
	}
	return latest
}

// skip records the slots from first up to, but not including, end.
func (s *Schedule) skip(ctx context.Context, first, end time.Time) (poll.Result, error) {
	p := runParams{Kind: s.kind, Poller: s.poller, run: run{Seen: first, Next: first}}
	for p.Next.Before(end) && len(p.Skipped) < maxSkipped {
		p.Slot, p.Next = p.Next, s.stored.next(p.Next)
		p.Skipped = append(p.Skipped, p.Slot.Format(time.RFC3339))
	}
	return s.send(ctx, skipScript, p)
}

package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/presstime/presstime/pkg/engine"
)

func (o *Outbox) explainGone(outcome error) error {
	if _, gone := errors.AsType[Gone](outcome); gone {
		return fmt.Errorf("%w: the destination wants no more, so the sink is paused with its backlog until `poller resume %s`", outcome, o.kind)
	}
	return outcome
}

// inheritOutage takes over the outage that the poller before this one was showing. Only an attempt can tell that it is over.
func (o *Outbox) inheritOutage(ctx context.Context) error {
	var causes []string
	if err := o.db.SelectContext(ctx, &causes, `
		SELECT k.last_error FROM presstime.kind k
		WHERE k.kind = $1 AND EXISTS (SELECT FROM presstime.delivery d WHERE d.kind = $1 AND d.last_error = k.last_error AND d.next_attempt_at IS NOT NULL)`,
		o.kind); err != nil {
		return fmt.Errorf("look for an outage: %w", err)
	}
	if len(causes) > 0 {
		o.outage = errors.New(causes[0])
	}
	return nil
}

// backOff returns a wait that doubles until something is delivered.
func (o *Outbox) backOff() time.Duration {
	o.backoff = min(max(2*o.backoff, pollInterval), longestBackoff)
	return o.backoff
}

// pace holds the sink back while its destination is out. An item that fails among others that
// do not, or alone, has only its own back-off, so that it slows no other.
func (o *Outbox) pace(b *lease, result *engine.Result) {
	var outage error
	var hold time.Duration
	for _, outcome := range b.outcomes {
		if _, isDeferred := errors.AsType[deferred](outcome); isOutage(outcome) && !isDeferred {
			outage = outcome
		}
		if told, ok := errors.AsType[SlowDown](outcome); ok {
			hold = max(hold, told.Wait)
		}
	}
	switch {
	case hold > 0:
		o.outage, result.Wait = outage, hold
	case outage == nil || result.Done > 0:
		o.outage, o.backoff = nil, 0
		if result.Done+result.Failed+result.Expired == 0 {
			result.Wait = pollInterval
		}
	case len(b.Leased) < o.traits.Batch:
		o.outage, result.Wait = outage, pollInterval
	default:
		o.outage, result.Wait = outage, o.backOff()
	}
	result.Outage = o.outage
}

// longestSpacing is the most that a storm delays a message.
const longestSpacing = 30 * time.Second

// spacing keeps the messages of a chat sink apart. The gap doubles for as long as each has
// several events, so that a storm gathers into few.
type spacing struct {
	least, gap time.Duration
	next       time.Time
}

// await is false if ctx ended first.
func (s *spacing) await(ctx context.Context) bool {
	wait := time.Until(s.next)
	if wait < -s.gap {
		s.gap = 0 // the storm is over
	}
	return wait <= 0 || engine.Sleep(ctx, wait)
}

func (s *spacing) sent(several bool) {
	if s.gap = min(max(2*s.gap, s.least), longestSpacing); !several {
		s.gap = s.least
	}
	s.next = time.Now().Add(s.gap)
}

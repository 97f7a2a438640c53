package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/engine"
)

const (
	// streamTick is how often new events are looked for while requests are under way.
	streamTick = 200 * time.Millisecond
	// settleEvery lets outcomes gather, so that each does not cost a commit.
	settleEvery = 50 * time.Millisecond
	// fewestOutages in a row show that the destination is out, and not that one event troubles it.
	fewestOutages = 4
	// stopGrace is how long requests may go on after a stop. One that is cut short is made again.
	stopGrace = 5 * time.Second
)

// stream feeds a sink that takes one event at a time. An event is sent as soon as there is room for it, and
// recorded soon after its answer, whatever the rest of its batch is doing. Requests outlast passes, but while
// any is under way a pass asks for the next at once. Only the pass's goroutine touches the fields.
type stream struct {
	*Outbox

	leases   []*lease // that are being renewed
	waiting  []chain  // leased, and not begun
	answers  chan answer
	cancels  map[*loaded]context.CancelFunc // of the requests under way
	finished map[*lease][]int               // items whose outcomes have yet to be recorded

	untried       bool // the latest batch had events that were handed back for lack of time
	outagesInARow int
	heldUntil     time.Time // nothing is begun before

	stopping sync.WaitGroup // has the fields, from a stop until the requests have ended
}

// chain is the events of one article in one batch that have yet to be sent, oldest first.
type chain struct {
	*lease
	left []int
}

func (c chain) head() *loaded { return &c.items[c.left[0]] }

// answer is the outcome of a chain's head.
type answer struct {
	chain
	outcome error
}

func newStream(o *Outbox) *stream {
	return &stream{
		Outbox: o, answers: make(chan answer, o.policy.Concurrency),
		cancels: map[*loaded]context.CancelFunc{}, finished: map[*lease][]int{},
	}
}

func (s *stream) busy() bool {
	s.stopping.Wait()
	return len(s.cancels)+len(s.waiting)+len(s.finished) > 0
}

// work claims at most one batch, and goes on until there is room for the next, nothing is left, or a second has passed.
func (s *stream) work(ctx context.Context) (engine.Outcome, error) {
	if !s.busy() {
		s.heldUntil = time.Time{} // the loop has waited
	}
	var total engine.Result
	var claimed, backlog, worked bool
	var settled time.Time
	for end := time.Now().Add(pollInterval); ctx.Err() == nil; {
		s.begin(ctx)
		if len(s.finished) > 0 && (len(s.cancels) == 0 || time.Since(settled) >= settleEvery) {
			if err := s.record(ctx, &total); err != nil {
				return engine.Outcome{Result: total}, err
			}
			settled, worked = time.Now(), true
		}
		room := len(s.waiting) == 0 && len(s.cancels) < s.policy.Concurrency && !s.held()
		switch {
		case !s.busy() && (claimed || worked):
			total.Wait = s.rest(total)
			return engine.Outcome{Result: total, More: worked}, nil
		case room && !claimed:
			leased, err := s.fill(ctx)
			if err != nil && ctx.Err() == nil {
				return engine.Outcome{Result: total}, err
			}
			if claimed, backlog = true, leased >= s.traits.Batch; !backlog {
				end = time.Now().Add(streamTick)
			}
		case room && backlog, time.Now().After(end):
			return engine.Outcome{Result: total, More: true}, nil
		case len(s.finished) > 0:
			s.await(ctx, time.Until(settled.Add(settleEvery)))
		default:
			s.await(ctx, time.Until(end))
		}
	}
	return engine.Outcome{Result: total}, nil
}

// stopIfEnded stops in the background, so that the next leader does not wait for a slow receiver.
// What cannot be recorded is left to Close, or to the end of its lease.
func (s *stream) stopIfEnded(ctx context.Context) {
	if ctx.Err() != nil {
		s.stopping.Go(func() { _ = s.stop(context.WithoutCancel(ctx)) })
	}
}

func (s *stream) held() bool { return time.Now().Before(s.heldUntil) }

// rest is how long to wait when nothing is under way. An event that fails among others that do not slows no other.
func (s *stream) rest(pass engine.Result) time.Duration {
	if s.outage == nil || (pass.Done > 0 || s.untried) && !s.held() && s.outagesInARow < fewestOutages {
		s.outage = nil
		return 0
	}
	return max(time.Until(s.heldUntil), pollInterval)
}

// fill leases a batch. In a drain, retries go in rounds while the destination is out, or some would always be under way.
func (s *stream) fill(ctx context.Context) (leased int, err error) {
	b := s.newLease()
	b.FreshOnly, s.untried = s.mode == engine.Once && s.outage != nil && len(s.cancels) > 0, false
	s.leases = slices.DeleteFunc(s.leases, func(other *lease) bool { return other.renewal.over() })
	for _, other := range s.leases {
		b.InFlight = append(b.InFlight, other.Lease)
	}
	if err := s.claim(ctx, b); err != nil || len(b.Leased) == 0 {
		return 0, err
	}
	s.leases = append(s.leases, b)
	err = s.load(ctx, b)
	if unread := b.unread(); len(unread.Leased) > 0 {
		_, settleErr := s.settle(ctx, unread)
		err = errors.Join(err, settleErr)
	}
	for _, group := range byArticle(b.plainItems()) {
		s.waiting = append(s.waiting, chain{b, group})
	}
	return len(b.Leased), err
}

// begin starts what there is room for, and hands back what is too late to begin.
func (s *stream) begin(ctx context.Context) {
	s.waiting = slices.DeleteFunc(s.waiting, func(c chain) bool {
		late := s.held() || time.Since(c.began) > startWindow || !c.renewal.held()
		if late {
			s.finish(c, ErrNotTried)
			s.untried = !s.held()
		}
		return late
	})
	for len(s.waiting) > 0 && len(s.cancels) < s.policy.Concurrency {
		c, item := s.waiting[0], s.waiting[0].head()
		s.waiting = s.waiting[1:]
		if outcome, decided := s.withoutSending(c.lease, item); decided {
			s.advance(c, outcome)
			continue
		}
		request, cancel := context.WithDeadline(context.WithoutCancel(ctx), c.began.Add(startWindow+s.policy.Timeout))
		s.cancels[item] = cancel
		go func() { s.answers <- answer{c, s.sink.Send(request, []Item{item.Item})[0]} }()
	}
}

// await takes the answers that have come, after waiting so long for the first.
func (s *stream) await(ctx context.Context, patience time.Duration) {
	select {
	case a := <-s.answers:
		s.take(a)
		for range len(s.answers) {
			s.take(<-s.answers)
		}
	case <-time.After(patience):
	case <-ctx.Done():
	}
}

func (s *stream) take(a answer) {
	item := a.head()
	s.cancels[item]()
	delete(s.cancels, item)
	a.outcome = s.explainGone(a.outcome)
	s.advance(a.chain, a.outcome)

	if !isOutage(a.outcome) {
		if s.outagesInARow = 0; !s.held() {
			s.outage, s.backoff = nil, 0
		}
		return
	}
	if a.stopped {
		return
	}
	s.outage = a.outcome
	s.outagesInARow++
	told, _ := errors.AsType[SlowDown](a.outcome)
	_, gone := errors.AsType[Gone](a.outcome)
	switch {
	case told.Wait > 0 || gone:
		s.hold(max(told.Wait, pollInterval))
	case s.outagesInARow < max(s.policy.Concurrency, fewestOutages) || len(s.waiting) == 0 || s.held():
	case len(a.Leased) < s.traits.Batch: // they may be a few that always fail, and new events must not wait long
		s.hold(pollInterval)
	default:
		s.hold(s.backOff())
	}
}

func (s *stream) hold(wait time.Duration) {
	if s.outagesInARow = 0; time.Until(s.heldUntil) < wait {
		s.heldUntil = time.Now().Add(wait)
	}
}

// advance notes the outcome of a chain's head. The rest go next, unless it has to be tried again before them.
func (s *stream) advance(c chain, outcome error) {
	rest := chain{c.lease, c.left[1:]}
	s.finish(chain{c.lease, c.left[:1]}, outcome)
	switch {
	case len(rest.left) == 0:
	case isOutage(outcome):
		told, _ := errors.AsType[SlowDown](outcome)
		s.finish(rest, deferred{
			error: fmt.Errorf("behind an earlier event of its article: %w", outcome), wait: told.Wait, asAfter: c.head().Attempts,
		})
	case errors.Is(outcome, ErrNotTried):
		s.finish(rest, ErrNotTried)
	default:
		s.waiting = slices.Insert(s.waiting, 0, rest)
	}
}

func (s *stream) finish(c chain, outcome error) {
	for _, i := range c.left {
		c.outcomes[i] = outcome
	}
	s.finished[c.lease] = append(s.finished[c.lease], c.left...)
}

// record keeps what it could not record, for the next pass.
func (s *stream) record(ctx context.Context, total *engine.Result) error {
	for b, indexes := range s.finished {
		result, err := s.settle(ctx, b.part(indexes))
		if err != nil {
			s.unsettled = nil
			return err
		}
		total.Add(result)
		delete(s.finished, b)
	}
	return nil
}

// stop hands back what has not begun, and gives the requests under way a little time before it cuts them short.
func (s *stream) stop(ctx context.Context) error {
	for end := time.Now().Add(stopGrace); ; {
		for _, c := range s.waiting {
			s.finish(c, ErrNotTried)
		}
		s.waiting = nil
		if err := s.record(ctx, &engine.Result{}); len(s.cancels) == 0 {
			return err
		}
		if time.Now().Before(end) {
			s.await(ctx, time.Until(end))
			continue
		}
		for _, cancel := range s.cancels {
			cancel()
		}
		for len(s.cancels) > 0 {
			a := <-s.answers
			a.stopped = true
			s.take(a)
		}
	}
}

package publish

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/poll"
)

// passLength is about how long one pass works on a backlog. The next starts from the head of the
// queue again, and so finds what was approved meanwhile.
const passLength = 2 * time.Second

// drain publishes from a place in the queue onwards. Carrying the place from batch to batch
// avoids reading the dead index entries behind it again and again.
func (s *scan) drain(ctx context.Context, from position, length time.Duration) (poll.Result, error) {
	var (
		mu    sync.Mutex
		total poll.Result
		errs  []error
		wg    sync.WaitGroup
		more  = true
	)
	deadline := time.Now().Add(length)

	// step makes one batch, and reports whether to make another. Batches can finish out of order
	// and so move the place back a little, which only costs a few more entries to pass over.
	step := func() bool {
		params := s.batchParams()
		mu.Lock()
		params.From = from
		mu.Unlock()
		result, next, err := s.attempt(ctx, params)

		mu.Lock()
		defer mu.Unlock()
		total.Add(result)
		errs = append(errs, err)
		if next != nil {
			from = *next
		}
		more = more && err == nil && next != nil
		return more && time.Now().Before(deadline)
	}

	// Most passes are a single short batch; only a full one is worth more connections.
	if s.backlog || step() {
		for range s.cfg.Workers {
			wg.Go(func() {
				for again := true; again; {
					again = step()
				}
			})
		}
		wg.Wait()
	}
	s.backlog = more
	return total, cmp.Or(errs...)
}

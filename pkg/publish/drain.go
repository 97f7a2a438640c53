package publish

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/poll"
)

// passLength is about how long one pass works on a backlog before it reports its progress.
const passLength = 2 * time.Second

// drain publishes from a place in the queue onwards. Carrying the place from batch to batch
// avoids reading the dead index entries behind it again and again.
func (s *scan) drain(ctx context.Context, from position) (poll.Result, error) {
	var (
		mu    sync.Mutex
		total poll.Result
		errs  []error
		wg    sync.WaitGroup
		more  = true
	)
	deadline := time.Now().Add(passLength)

	// step makes one batch, and reports whether to make another. Batches can finish out of order
	// and so move the place back a little, which only costs a few more entries to pass over.
	step := func() bool {
		mu.Lock()
		start := from
		mu.Unlock()
		result, next, err := s.batch(ctx, start)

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
	if step() {
		for range s.cfg.Workers {
			wg.Go(func() {
				for again := true; again; {
					again = step()
				}
			})
		}
		wg.Wait()
	}
	s.resume = nil
	if more {
		s.resume = &from
	}
	return total, errors.Join(errs...)
}

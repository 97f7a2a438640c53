package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

// Await is for a program that outlasts outages. It calls try each second until that succeeds,
// fails in a way that needs an operator, or ctx ends. It tells waiting of the first
// failure, of each new answer from the server, and otherwise once a minute.
func Await(ctx context.Context, waiting func(error), try func(context.Context) error) error {
	var last error
	var told time.Time
	for {
		attempt, cancel := context.WithTimeout(ctx, 15*time.Second)
		err := try(attempt)
		cancel()
		switch {
		case err == nil || pg.NeedsOperator(err):
			return err
		case ctx.Err() != nil:
			return cmp.Or(last, err)
		case pg.Code(err) != pg.Code(last) || time.Since(told) >= time.Minute:
			told = time.Now()
			waiting(err)
		}
		last = err
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return err
		}
	}
}

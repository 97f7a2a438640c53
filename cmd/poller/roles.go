package main

import (
	"context"
	"sync"

	"github.com/presstime/presstime/internal/cover"
	"github.com/presstime/presstime/internal/hint"
	"github.com/presstime/presstime/internal/schema"
	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/poll"
)

// lead does all the work until ctx ends. It listens for hints at url, if --max-connections leaves a connection for that.
func (w *work) lead(ctx context.Context, loop *poll.Loop, url string) {
	var beside sync.WaitGroup
	defer beside.Wait()
	if pool := w.env.pools.hints; pool.Stats().MaxOpenConnections > 0 {
		listener := hint.Listener{DB: pool, URL: url, Log: w.env.log, Wake: func(h hint.Hint) { loop.Wake(h.Concerns) }}
		beside.Go(func() { listener.Run(ctx) })
	}
	beside.Go(func() { w.clock.Run(ctx) })
	w.watch.While(ctx, loop.Run)
}

// newStandby returns what does the jobs that the leader misses, while this replica is not at work.
func (c *runCommand) newStandby(w *work, loop *poll.Loop, elector *election.Elector) *cover.Standby {
	return cover.New(cover.Config{
		DB: w.env.db, Log: w.env.log, HasArticles: w.demand.articles, PollInterval: c.PollInterval,
		OnStandby: func() bool { return elector.Role() == election.Standby },
		Connections: func(family schema.Part) int {
			if family == schema.Schedule {
				return w.env.pools.schedules.Stats().MaxOpenConnections
			}
			return w.env.pools.deadlines.Stats().MaxOpenConnections
		},
		Cover: func(ctx context.Context, kind string) (int, error) {
			w.watch.Freshen(ctx)
			return loop.Cover(ctx, kind)
		},
	}, w.kinds())
}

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

// newListener returns what hears hints, and wakes the loop.
func (w *work) newListener(loop *poll.Loop, url, directURL string) hint.Listener {
	return hint.Listener{DB: w.env.pools.hints, URL: url, DirectURL: directURL, Log: w.env.log, Wake: func(h hint.Hint) { loop.Wake(h.Concerns) }}
}

// lead does all the work until ctx ends.
func (w *work) lead(ctx context.Context, loop *poll.Loop, listener hint.Listener) {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { listener.Run(ctx) })
	beside.Go(func() { w.clock.Run(ctx) })
	w.watch.While(ctx, loop.Run)
}

// newStandby returns what does the jobs that the leader misses, while this replica is not at work.
func (c *runCommand) newStandby(w *work, loop *poll.Loop, elector *election.Elector, listener hint.Listener) *cover.Standby {
	return cover.New(cover.Config{
		DB: w.env.db, Log: w.env.log, HasArticles: w.demand.articles, PollInterval: c.PollInterval, HearsHints: listener.Hears, Has: loop.Has,
		OnStandby: func() bool { return elector.Role() == election.Standby },
		Connections: func(family schema.Part) int {
			if family == schema.Schedule {
				return w.env.pools.schedules.Stats().MaxOpenConnections
			}
			return w.env.pools.deadlines.Stats().MaxOpenConnections
		},
		Cover: func(ctx context.Context, kind string) (int, error) {
			ctx, err := w.watch.ForCover(ctx, kind)
			if err != nil {
				return 0, err
			}
			return loop.Cover(ctx, kind)
		},
	}, w.kinds())
}

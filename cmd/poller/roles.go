package main

import (
	"context"
	"sync"

	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/engine"
)

// newListener returns what hears hints, and wakes the loop.
func (w *work) newListener(loop *engine.Loop, url, directURL string) engine.Listener {
	return engine.Listener{DB: w.env.pools.hints, URL: url, DirectURL: directURL, Log: w.env.log, Wake: func(h engine.Hint) { loop.Wake(h.Concerns) }}
}

// lead does all the work until ctx ends.
func (w *work) lead(ctx context.Context, loop *engine.Loop, listener engine.Listener) {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { listener.Run(ctx) })
	beside.Go(func() { w.clock.Run(ctx) })
	w.watch.While(ctx, loop.Run)
}

// newStandby returns what does the jobs that the leader misses, while this replica is not at work.
func (c *runCommand) newStandby(w *work, loop *engine.Loop, elector *election.Elector, listener engine.Listener) *engine.Standby {
	return engine.NewStandby(engine.StandbyConfig{
		DB: w.env.db, Log: w.env.log, HasArticles: w.demand.articles, PollInterval: c.PollInterval, HearsHints: listener.Hears, Has: loop.Has,
		OnStandby: func() bool { return elector.Role() == election.Standby },
		Connections: func(family engine.Family) int {
			if family == engine.Schedule {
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

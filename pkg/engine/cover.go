package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// coverPasses is enough to do the jobs that a task saw coming, then any others, and to look ahead. A task
// that went on for as long as it found work would go on competing with a leader that has come back.
const coverPasses = 3

// Has reports whether the loop has a task of a kind.
func (l *Loop) Has(kind string) bool {
	return slices.ContainsFunc(*l.runners.Load(), func(r *runner) bool { return r.info.Kind == kind })
}

// Cover has the tasks of a kind do what is due, in place of the replica that should have, and returns how many jobs they did.
// It passes over tasks that are at work already, under Run or another cover. The dashboard's errors are left to that replica.
func (l *Loop) Cover(ctx context.Context, kind string) (done int, err error) {
	var mu sync.Mutex
	var covering sync.WaitGroup
	for _, r := range *l.runners.Load() {
		if r.info.Kind != kind || !r.turn.TryAcquire(1) {
			continue
		}
		covering.Go(func() {
			defer r.turn.Release(1)
			own, ownErr := r.cover(ctx)
			mu.Lock()
			defer mu.Unlock()
			done, err = done+own, errors.Join(err, ownErr)
		})
	}
	covering.Wait()
	return done, err
}

func (r *runner) cover(ctx context.Context) (done int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.inLoop, cancel)()
	passCtx := MarkHint(ctx, time.Now())
	for n := 0; n < coverPasses && r.inLoop.Err() == nil; n++ {
		result, err := r.work(passCtx)
		if done += result.Done; ctx.Err() != nil {
			break
		} else if err != nil || result.Wait > 0 {
			return done, cmp.Or(err, result.Outage)
		}
		passCtx = ctx
	}
	return done, nil
}

package main

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// inject carries out a plan, and returns how many faults of each kind it has made and healed.
func (s *site) inject(ctx context.Context, faults []fault, log *log.Logger) (map[string]int, error) {
	made := map[string]int{}
	parts := map[string]*sync.Mutex{}
	var underWay sync.WaitGroup
	group, ctx := errgroup.WithContext(ctx)
	for n, f := range faults {
		if f.alone || n > 0 && faults[n-1].alone {
			underWay.Wait()
		}
		if f.alone {
			sleep(ctx, time.Until(s.troubles.over()))
		}
		if !sleep(ctx, f.after) || ctx.Err() != nil {
			break
		}
		part, label, hit, target := f.kind.part, f.kind.name, "", s.replicas[f.pick%len(s.replicas)]
		if f.kind.perReplica {
			if f.atWorker {
				target = s.worker(ctx, target)
			}
			part, label, hit = part+" of "+target.id, label+" ("+target.id+")", target.id
		} else if part == hitPostgres {
			hit = hitPostgres
		}
		if parts[part] == nil {
			parts[part] = &sync.Mutex{}
		}
		turn := parts[part]
		made[f.kind.name]++
		underWay.Add(1)
		group.Go(func() error {
			defer underWay.Done()
			turn.Lock()
			defer turn.Unlock()
			if ctx.Err() != nil {
				return ctx.Err()
			}
			log.Printf("%3d  %s, for %s", n+1, label, f.lasts)
			defer s.troubles.note(f.kind.name, hit, time.Now())
			heal, err := f.kind.inject(s, f, target)
			if err == nil {
				sleep(ctx, f.lasts)
				err = heal()
			}
			if err != nil {
				return fmt.Errorf("fault %d, %s: %w", n+1, label, err)
			}
			return nil
		})
	}
	return made, group.Wait()
}

// worker is the replica that last said it was at work, or the fallback while the database is down.
func (s *site) worker(ctx context.Context, fallback *replica) *replica {
	var id string
	if s.db().GetContext(ctx, &id, `SELECT id FROM presstime.pollers ORDER BY role = 'standby', last_seen DESC LIMIT 1`) == nil {
		for _, r := range s.replicas {
			if r.id == id {
				return r
			}
		}
	}
	return fallback
}

package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// longFreeze outlasts the lease on a batch of deliveries, so the poller wakes up with work that is another's.
const longFreeze = 28 * time.Second

// fault is one entry of the plan.
type fault struct {
	kind     *faultKind
	at       time.Duration // from the start
	lasts    time.Duration
	atWorker bool // aimed at the replica that is at work just then
	pick     int  // makes every other choice
}

// plan has every kind once before any comes again. Faults last from well below the election's lease to well above.
func plan(opts options) []fault {
	random := rand.New(rand.NewPCG(opts.seed, 0))
	kinds := make([]*faultKind, len(faultKinds))
	for i := range faultKinds {
		kinds[i] = &faultKinds[i]
	}
	var faults []fault
	for kind := range shuffled(random, kinds) {
		n := len(faults)
		if n == opts.faults {
			break
		}
		round := n / len(kinds)
		f := fault{
			kind:     kind,
			at:       time.Duration((float64(n) + random.Float64()) / float64(opts.faults) * float64(opts.span)),
			lasts:    time.Duration(500+random.IntN(5000)) * time.Millisecond,
			atWorker: random.IntN(4) > 0 || round == 0,
			pick:     random.IntN(1200),
		}
		if kind.name == freeze && round%3 == 1 {
			f.lasts = longFreeze
		}
		faults = append(faults, f)
	}
	return faults
}

// inject carries out a plan, and returns how many faults of each kind it has made and healed.
func (s *site) inject(ctx context.Context, faults []fault, log *log.Logger) (map[string]int, error) {
	var mu sync.Mutex
	made := map[string]int{}
	parts := map[string]*sync.Mutex{}
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for n, f := range faults {
		if !sleep(ctx, time.Until(start.Add(f.at))) {
			break
		}
		part, label, target := f.kind.part, f.kind.name, s.replicas[f.pick%len(s.replicas)]
		if f.kind.perReplica {
			if f.atWorker {
				target = s.worker(ctx, target)
			}
			part, label = part+" of "+target.id, label+" ("+target.id+")"
		}
		if parts[part] == nil {
			parts[part] = &sync.Mutex{}
		}
		turn := parts[part]
		group.Go(func() error {
			turn.Lock()
			defer turn.Unlock()
			log.Printf("%3d  %s, for %s", n+1, label, f.lasts)
			heal, err := f.kind.inject(s, f, target)
			if err == nil {
				sleep(ctx, f.lasts)
				err = heal()
			}
			if err != nil {
				return fmt.Errorf("fault %d, %s: %w", n+1, label, err)
			}
			mu.Lock()
			defer mu.Unlock()
			made[f.kind.name]++
			return nil
		})
	}
	err := group.Wait()
	return made, err
}

// worker is the replica that last said it was at work, or the fallback while the database is down.
func (s *site) worker(ctx context.Context, fallback *replica) *replica {
	var id string
	if s.db.GetContext(ctx, &id, `SELECT id FROM presstime.pollers ORDER BY role = 'standby', last_seen DESC LIMIT 1`) == nil {
		for _, r := range s.replicas {
			if r.id == id {
				return r
			}
		}
	}
	return fallback
}

// Package deadline changes, deletes or reminds of the rows of any table when their time has come.
//
// A batch is one call of presstime.expire, which claims, changes and records its rows in one
// transaction, so any number of pollers can run a rule at once.
package deadline

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// Rule is the task of one deadline rule.
type Rule struct {
	engine.Env
	def definition

	definition func() engine.Definition

	plan    *plan // nil until the table has been looked up
	pace    pace
	backlog *backlog // what a pass that ran out of time left
	term    int      // of the latest pass
	unheard error    // why its reminders wait, as of the latest probe

	unreadableAt       time.Time // when due last failed for a row
	loggedPlaceholders bool

	fresh, retries *engine.Driver
}

// New checks a rule as far as that needs no database.
func New(env engine.Env, name string, cfg Config) (*Rule, error) {
	def, err := cfg.read(name)
	if err != nil {
		return nil, err
	}
	r := &Rule{Env: env, def: def}
	r.definition = sync.OnceValue(func() engine.Definition {
		cfg.Timezone = r.zone()
		return engine.Define(def.Kind(), cfg.Arrival, cfg)
	})
	r.fresh = engine.NewDriver(env.Guests, queue{Rule: r, firstAttempts: true}, maxBatch, batchTimeout)
	r.retries = engine.NewDriver(env.Guests, queue{Rule: r}, maxBatch, batchTimeout)
	return r, nil
}

// Info implements engine.Task.
func (r *Rule) Info() engine.Info {
	return engine.Info{Kind: r.def.Kind(), Longest: probeTimeout + guardTimeout + 4*batchTimeout, Pool: r.Guests}
}

// Definition is for after the database has been verified, as the rule's zone may be the installation's.
func (r *Rule) Definition() engine.Definition { return r.definition() }

// Register stores what the rule needs, once its definition is in force. If the rule has changed, its rows in trouble start afresh.
func (r *Rule) Register(ctx context.Context) error {
	var stoppedNotifying bool
	err := r.DB.GetContext(ctx, &stoppedNotifying, registerSQL, r.def.Kind(), r.def.digest(r.zone()), r.def.Notifies(), r.def.MaxAge.Seconds(),
		r.Definition().Digest, r.def.Guards)
	if err == nil && stoppedNotifying { // apart, so that other rules need no rights on that table
		_, err = r.DB.Within(probeTimeout).ExecContext(ctx, `DELETE FROM presstime.notified WHERE kind = $1`, r.def.Kind())
	}
	if err != nil {
		return fmt.Errorf("register %s: %w", r.def.Kind(), err)
	}
	return nil
}

func (r *Rule) zone() string { return cmp.Or(r.def.Zone, r.DB.Zone).String() }

// limits have a statement run in the rule's zone.
func (r *Rule) limits(s engine.Selection) pg.Limits {
	limits := s.Limits()
	limits.Zone = r.def.Zone
	return limits
}

// query runs a script that may have the rule's SQL in it.
func query[R, P any](ctx context.Context, r *Rule, script pg.Script[P], p P) ([]R, error) {
	return pg.SelectAsGuest[R](ctx, r.Guests, r.limits(engine.Selection{Timeout: batchTimeout}), script, p)
}

package deadline

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
)

// A rule that notifies leaves its rows as they are. It looks only at those that fell due after
// presstime.deadline.notified_until, and has a row of presstime.notified for each that it has dealt with.

const mostPruned = 5000

//go:embed rekey.sql
var rekeySQL string

func (d definition) Notifies() bool { return d.Action == actionNotify }

// OnlyEmits is true of a rule whose whole effect is its event. It waits while no sink takes that.
func (d definition) OnlyEmits() bool { return d.Notifies() && len(d.Then) == 0 }

// NotifiedUntil is the start of the window. A rule that has not been registered would start with max_age.
func (d definition) NotifiedUntil() string {
	return fmt.Sprintf("(SELECT coalesce(min(notified_until), now() - interval '%d microseconds') FROM presstime.deadline WHERE kind = %s)",
		d.MaxAge.Microseconds(), pq.QuoteLiteral(string(d.Kind())))
}

// RecordsKept is the least age at which a record is pruned: no batch that is under way could then still fire its row.
func (d definition) RecordsKept() time.Duration { return d.MaxAge + batchTimeout }

// WindowClock is the time that the window follows, and by which reminders are too old and records are pruned.
func (definition) WindowClock() string { return engine.EarlierClock() }

func (definition) MostPruned() int { return mostPruned }

// noteKeyForm comes before the first probe of a plan.
func (r *Rule) noteKeyForm(ctx context.Context, p *plan) error {
	form := p.KeyColumns()
	if len(p.key) == 1 && p.key[0].Type == typeInstant {
		form += " in " + r.zone()
	}
	if _, err := r.DB.Within(probeTimeout).ExecContext(ctx, rekeySQL, p.Kind(), form, r.Poller, p.Digest); err != nil {
		return fmt.Errorf("note the rule's key: %w", err)
	}
	return nil
}

package deadline

import (
	"context"
	"fmt"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// A rule that deletes, and is new or changed, starts paused if it would at once remove over fewRows rows and over half of its table.
// Registering it sets presstime.kind.guard_due, which holds back every poller until one of them has counted.

const (
	fewRows      = 100
	guardTimeout = 4 * time.Minute
)

// The table is counted only as far as it takes to tell.
var guardScript = newScript(`
	SELECT due, first, last, (SELECT count(*) FROM (SELECT FROM {{.Relation}} LIMIT 2 * presstime_due.due) some_rows) AS rows
	FROM (SELECT count(at), min(at), max(at)
	      FROM (SELECT {{template "instant" .}} FROM {{.Relation}} WHERE {{template "claimable" .}} AND NOT {{template "too_old" .}} OFFSET 0) claimable (at)
	     ) presstime_due (due, first, last)`)

// massDeletion says what the rule would remove at once, if that is too much. Otherwise it is blank.
func (r *Rule) massDeletion(ctx context.Context, p plan) (string, error) {
	if !p.Guards {
		return "", nil
	}
	type count struct {
		Due, Rows   int64
		First, Last *time.Time
	}
	counts, err := selectReadable(ctx, r, params{plan: &p, previewing: true}, func(p params) ([]count, error) {
		return pg.SelectAsGuest[count](ctx, r.Guests, pg.Limits{Statement: guardTimeout, Lock: time.Second, Zone: r.def.Zone}, guardScript, p)
	})
	if err != nil {
		return "", fmt.Errorf("count the rows that it would delete: %w", err)
	}
	c := counts[0]
	if c.Due <= fewRows || 2*c.Due <= c.Rows {
		return "", nil
	}
	return fmt.Sprintf("it would delete %d of the %d rows of %s at once, which fell due from %s to %s",
		c.Due, c.Rows, p.Relation, engine.FormatTime(r.DB, *c.First), engine.FormatTime(r.DB, *c.Last)), nil
}

// whileStopped is the work of a rule that may not claim. It reports whether the rule should look again at once.
func (r *Rule) whileStopped(ctx context.Context) (again bool, err error) {
	var state struct {
		GuardDue bool `db:"guard_due"`
		Held     bool `db:"held"`
		Unheard  bool `db:"unheard"`
	}
	if err := r.DB.GetContext(ctx, &state, `
		SELECT bool_or(guard_due) IS TRUE AS guard_due, bool_or(guard_reason IS NOT NULL) IS TRUE AS held,
		       bool_or(NOT paused AND NOT presstime.wanted($3)) IS TRUE AS unheard
		FROM presstime.kind WHERE kind = $1 AND presstime.in_force($1, $2)`, r.def.Kind(), r.Definition().Digest, r.def.Event()); err != nil {
		return false, fmt.Errorf("ask why the rule is stopped: %w", err)
	}
	if state.Unheard && r.def.OnlyEmits() {
		r.unheard = fmt.Errorf("its reminders wait, as no sink takes %s: add that to a sink's events, or give the rule a then", r.def.Event())
	}
	if !state.GuardDue && (!state.Held || r.def.Guards) {
		return false, nil
	}
	reason, err := r.massDeletion(ctx, *r.plan)
	if err != nil {
		return false, err
	}
	if reason != "" {
		reason = fmt.Sprintf("it started paused, as %s; if that is meant, run `poller resume %s`", reason, r.def.Kind())
		r.Log.Warn(reason, "kind", r.def.Kind())
	}
	// A pause of the guard's own ends once the rule is mended. Any other stays.
	if _, err := r.DB.ExecContext(ctx, `
		UPDATE presstime.kind
		SET guard_due = false, guard_reason = nullif($3, ''), paused = $3 <> '' OR paused AND paused_by IS DISTINCT FROM 'guard',
		    paused_by = CASE WHEN $3 = '' THEN nullif(paused_by, 'guard') WHEN paused THEN paused_by ELSE 'guard' END
		WHERE kind = $1 AND digest = $2 AND (guard_due OR guard_reason IS NOT NULL AND $3 = '')`, r.def.Kind(), r.Definition().Digest, reason); err != nil {
		return false, fmt.Errorf("record the count of its rows: %w", err)
	}
	return true, nil
}

package deadline

import (
	"context"
	"time"

	"github.com/lib/pq"
)

const probeColumns = `(now timestamptz, paused boolean, troubled boolean, voided bigint, retries text[],
	retry_in float8, due bigint, first text, next_in float8)`

type probe struct {
	Now      time.Time      `db:"now"`
	Paused   bool           `db:"paused"`
	Troubled bool           `db:"troubled"` // the rule has failures
	Voided   int            `db:"voided"`
	Retries  pq.StringArray `db:"retries"`  // keys whose next attempt is due
	RetryIn  *float64       `db:"retry_in"` // seconds until the next one is
	Due      int            `db:"due"`
	First    string         `db:"first"`   // where the due rows start; blank is the beginning
	NextIn   *float64       `db:"next_in"` // seconds until the next row is due

	whole bool // it scanned all of the rule's rows
}

// probe is all that an idle pass costs: one statement, which also refreshes the dashboard.
func (r *Rule) probe(ctx context.Context) (found probe, err error) {
	start := time.Now()
	l := r.pace.look(start)
	query, err := probeScript.Render(params{plan: r.plan, look: l, Limit: r.size.rows})
	if err != nil {
		return found, err
	}
	if err := r.db.GetContext(ctx, &found, `SELECT * FROM presstime.probe_deadline($1, $2) AS `+probeColumns, r.zone(), query); err != nil {
		return found, err
	}
	found.whole = l.Scan && l.Since == nil
	r.pace.note(l, found, start, time.Now())
	return found, nil
}

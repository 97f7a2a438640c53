package deadline

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

const probeColumns = `(now timestamptz, paused boolean, has_failures boolean, dropped bigint, retries text[],
	retry_in float8, due bigint, first text, next_keys text[], next_in float8[], pruned bigint, has_placeholders boolean)`

type probe struct {
	Now         time.Time       `db:"now"`
	Paused      bool            `db:"paused"` // or stopped for another cause
	HasFailures bool            `db:"has_failures"`
	Dropped     int             `db:"dropped"`  // stale failures
	Retries     pq.StringArray  `db:"retries"`  // keys whose next attempt is due
	RetryIn     *float64        `db:"retry_in"` // seconds until the next one is
	Due         int             `db:"due"`
	First       string          `db:"first"`     // where the due rows start; blank is the beginning
	NextKeys    pq.StringArray  `db:"next_keys"` // of the first rows to fall due; blank for text
	NextIn      pq.Float64Array `db:"next_in"`   // seconds until each of those
	Pruned      int             `db:"pruned"`    // records of reminders

	HasPlaceholders bool `db:"has_placeholders"`

	whole bool // it scanned all of the rule's rows
}

// probe is all that an idle pass costs: one statement, which also refreshes the dashboard.
func (r *Rule) probe(ctx context.Context) (found probe, err error) {
	options := r.pace.options(time.Now())
	options.FindPlaceholders = options.FindPlaceholders && !r.loggedPlaceholders
	query, err := probeScript.Render(params{plan: r.plan, probeOptions: options, Selection: engine.Selection{Limit: r.retries.Size()}})
	if err != nil {
		return found, err
	}
	// Only a function can change the session, and saving that costs as much as the rest of an idle probe.
	restoreSession := r.plan.MayReadOtherRows()
	call := `SELECT * FROM presstime.probe_deadline($1, $2, $3) AS ` + probeColumns + ` WHERE ` + engine.ShowAtWork(r.def.Kind()) +
		` AND (SELECT presstime.in_force($4, $5))`
	var start time.Time // waiting for a connection earns no rest
	err = r.Guests.Reserve(ctx, func(db *pg.DB) error {
		start = time.Now()
		return db.Within(probeTimeout).GetContext(ctx, &found, call, r.zone(), query, restoreSession, r.def.Kind(), r.plan.Digest)
	})
	end := time.Now()
	if errors.Is(err, sql.ErrNoRows) { // the counts, failures and reminders' window are another definition's
		found.Paused = true
	} else if err != nil {
		return found, fmt.Errorf("look for due rows: %w", blameWhere(ctx, err))
	}
	if found.HasPlaceholders {
		r.loggedPlaceholders = true
		r.Log.WarnContext(ctx, "rows with a due before 1971 are never due", "kind", r.def.Kind(), "advice", "A row has "+r.plan.placeholderAdvice())
	}
	found.whole = options.Whole()
	r.pace.note(options, found, start, end)
	return found, nil
}

// blameWhere explains a time-out of a statement that only looks for due rows.
func blameWhere(ctx context.Context, err error) error {
	if pg.Classify(err) == pg.Timeout && ctx.Err() == nil {
		return fmt.Errorf("the rule's where may be slow for a row, or lack an index: %w", err)
	}
	return err
}

package deadline

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// An expression may fail for some rows, such as those with an unknown zone, and with them every statement that reads
// the table. Those rows are then found one by one, and the plan then does not evaluate due for them.

var (
	//go:embed unreadable.sql
	unreadableSQL string

	unreadableBody   = pg.NewScript[*plan](unreadableSQL)
	unreadableScript = pg.NewScript[string](`DO {{quote .}}; SELECT unnest(current_setting('presstime.unreadable')::text[])`)
)

func (p *plan) mayHaveUnreadable(err error) bool {
	return p.IsExpression && pg.Classify(err) == pg.BadRow
}

// readable is the rule's due, for the rows that it does not fail for.
func (p *plan) readable() string {
	if p.Unreadable != nil {
		keys, _ := pq.StringArray(p.Unreadable).Value() // it has no error
		return fmt.Sprintf("(CASE WHEN (%s) AND %s <> ALL (%s::text[]) THEN %s END)", p.Where, p.KeyText(), pq.QuoteLiteral(fmt.Sprint(keys)), p.Source)
	} else if p.SkipsUnreadable {
		failure := p.FailureOf(p.KeyText(), p.Relation+".xmin")
		return fmt.Sprintf("(CASE WHEN (%s) AND (SELECT true %s AND presstime_f.next_attempt_at IS NULL) IS NULL THEN %s END)", p.Where, failure, p.Source)
	}
	return p.Source
}

func (r *Rule) findUnreadable(ctx context.Context, p *plan) ([]string, error) {
	body, err := unreadableBody.Render(p)
	if err != nil {
		return nil, err
	}
	return scan[string](ctx, r, unreadableScript, body)
}

// parkUnreadable returns cause if such rows were not what made a pass fail.
func (r *Rule) parkUnreadable(ctx context.Context, result *engine.Result, cause error) error {
	parked, err := r.findUnreadable(ctx, r.plan)
	if err != nil || len(parked) == 0 && r.plan.SkipsUnreadable {
		return cause
	}
	r.plan.SkipsUnreadable, r.unreadableAt = true, time.Now()
	r.startAfresh(r.plan)
	result.Failed, result.Wait = result.Failed+len(parked), 0
	return r.plan.write()
}

// scanReadable leaves such rows out of a preview's script, and notes them in its plan.
func scanReadable[R any](ctx context.Context, r *Rule, script pg.Script[preview], p preview) ([]R, error) {
	rows, err := scan[R](ctx, r, script, p)
	if !p.mayHaveUnreadable(err) {
		return rows, err
	}
	if p.Unreadable, err = r.findUnreadable(ctx, p.plan); err != nil {
		return nil, err
	}
	return scan[R](ctx, r, script, p)
}

package deadline

import (
	"context"
	_ "embed"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// An expression may fail for some rows, such as those with an unknown zone, and with them every statement that reads
// the table. Those rows are then found one by one, and the plan then does not evaluate due for them.

var (
	//go:embed unreadable.sql
	unreadableSQL string

	unreadableBody   = newScript(unreadableSQL)
	unreadableScript = pg.NewScript[string](`DO {{quote .}}; SELECT unnest(current_setting('presstime.unreadable')::text[])`)
)

func (p *plan) mayHaveUnreadable(err error) bool {
	return p.IsExpression && pg.Classify(err) == pg.BadRow
}

func (r *Rule) findUnreadable(ctx context.Context, p params) ([]string, error) {
	body, err := unreadableBody.Render(p)
	if err != nil {
		return nil, err
	}
	return query[string](ctx, r, unreadableScript, body)
}

// parkUnreadable returns cause if such rows were not what made a pass fail.
func (r *Rule) parkUnreadable(ctx context.Context, result *engine.Result, cause error) error {
	parked, err := r.findUnreadable(ctx, params{plan: r.plan})
	if err != nil || len(parked) == 0 && r.plan.SkipsUnreadable {
		return cause
	}
	r.plan.SkipsUnreadable, r.unreadableAt, r.pace, r.backlog = true, time.Now(), newPace(r.plan), nil
	result.Failed, result.Wait = result.Failed+len(parked), 0
	return nil
}

// queryReadable is query for a preview.
func queryReadable[R any](ctx context.Context, r *Rule, script pg.Script[params], p params) ([]R, error) {
	return selectReadable(ctx, r, p, func(p params) ([]R, error) { return query[R](ctx, r, script, p) })
}

// selectReadable leaves such rows out of a preview's query, and notes them in the plan.
func selectReadable[R any](ctx context.Context, r *Rule, p params, run func(params) ([]R, error)) ([]R, error) {
	rows, err := run(p)
	if !p.mayHaveUnreadable(err) {
		return rows, err
	}
	if p.Unreadable, err = r.findUnreadable(ctx, p); err != nil {
		return nil, err
	}
	p.SkipsUnreadable = true
	return run(p)
}

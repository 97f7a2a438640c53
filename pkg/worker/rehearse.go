package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

// rehearse fails only if most would: a few old articles may well have outlived their author.
func rehearse(ctx context.Context, db *pg.DB, plan schema.Plan) ([]string, error) {
	r, err := plan.Rehearse(ctx, db.DB)
	if err != nil {
		return nil, err
	}
	if r.Sampled == 0 {
		return []string{"No published news is in sight, so there is nothing to compare with."}, nil
	}
	summary := fmt.Sprintf("If the latest %d published were published again, %d would fail, %d would differ and %d would stay the same.",
		r.Sampled, r.Failing, r.Differing, r.Sampled-r.Failing-r.Differing)
	mostFail := r.Failing > 1 && 2*r.Failing > r.Sampled
	if r.Failing+r.Differing > 0 && !mostFail {
		summary = schema.Warning + summary
	}
	notes := []string{summary}
	for _, cause := range r.Causes {
		notes = append(notes, fmt.Sprintf("%6d fail: %s", cause.News, cause.Text))
	}
	for _, column := range r.Columns {
		notes = append(notes, fmt.Sprintf("%6d differ in %s", column.News, column.Text))
	}
	if !plan.Adopted && r.LatestTime != "" {
		notes = append(notes, fmt.Sprintf("The news %d has the publish_time %s in %s. If its source shows another, the import has moved every time.",
			r.LatestID, r.LatestTime, plan.Target.Zone))
	}
	if plan.Target.Name == schema.AP && plan.Tables["wm_channel"] != nil && r.Failing+r.Differing > 0 {
		notes = append(notes, "wm_channel exists, so this may be the other generation of leadnews: compare `poller check --layout wm`.")
	}
	if mostFail {
		return notes, errors.New("most would fail, and so would new articles like them")
	}
	return notes, nil
}

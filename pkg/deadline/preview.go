package deadline

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

//go:embed locate.sql
var locateSQL string

var (
	locateScript  = newScript(locateSQL)
	previewScript = newScript(`
		SET LOCAL statement_timeout = 0;
		SELECT count(at) FILTER (WHERE NOT too_old) AS due, count(*) FILTER (WHERE too_old) AS too_old, count(*) - count(at) AS unreadable,
		       presstime.is_paused({{quote .Kind}}) AS paused,
		       EXISTS (SELECT FROM presstime.deadline d JOIN presstime.kind k USING (kind)
		               WHERE kind = {{quote .Kind}} AND d.digest = {{quote .RowDigest}} AND NOT k.guard_due AND k.removed_at IS NULL) AS counted
		FROM (SELECT {{template "instant" .}}, {{template "too_old" .}} FROM {{.Relation}} WHERE {{template "claimable" .}} OFFSET 0) claimable (at, too_old)`)
	aheadScript = newScript(`
		SELECT coalesce(key, '') AS key, coalesce(title, '') AS title, presstime.finite(at) AS due_at
		FROM (SELECT {{.Shown}}, {{template "instant" .}} FROM {{.Relation}}
		      WHERE {{template "claimable" .}} AND {{template "instant" .}} IS NOT NULL AND NOT {{template "too_old" .}}
		      ORDER BY {{if or .IsText .Months}}3{{else}}{{template "due" .}}{{end}} LIMIT {{.Limit}}) ahead (key, title, at)`)
)

// Preview says what a pass would do.
func (r *Rule) Preview(ctx context.Context) (string, error) {
	p, err := r.prepare(ctx)
	if err != nil {
		return "", err
	}
	counts, err := queryReadable[struct {
		Due        int  `db:"due"`
		TooOld     int  `db:"too_old"`
		Unreadable int  `db:"unreadable"`
		Paused     bool `db:"paused"`
		Counted    bool `db:"counted"` // the guard has had its say
	}](ctx, r, previewScript, params{plan: p, previewing: true, RowDigest: r.def.digest(r.zone())})
	if err != nil {
		return "", fmt.Errorf("count the due rows: %w", err)
	}
	fate, oldFate := "expire", "parked"
	if p.Action == actionDelete {
		fate = "be deleted"
	} else if p.Notifies() {
		fate, oldFate = "fire", "skipped"
	}
	text := fmt.Sprintf("%d would %s", counts[0].Due, fate)
	if counts[0].Paused {
		text = fmt.Sprintf("paused, with %d due", counts[0].Due)
	}
	if counts[0].TooOld > 0 {
		text += fmt.Sprintf("; %d would be %s as older than %s", counts[0].TooOld, oldFate, p.MaxAge)
	}
	if counts[0].Unreadable > 0 {
		text += fmt.Sprintf("; %d with no readable date in %s", counts[0].Unreadable, p.IndexOn)
	}
	if len(p.Unreadable) > 0 {
		text += fmt.Sprintf("; %d for which due fails, such as %q", len(p.Unreadable), p.Unreadable[0])
	}
	if counts[0].Counted {
		return text, nil
	}
	mass, err := r.massDeletion(ctx, *p)
	if mass != "" {
		text += "; it would start paused, as " + mass
	}
	return text, err
}

// List returns the rows that the rule would act on within a span from now, as they are now.
func (r *Rule) List(ctx context.Context, within time.Duration) ([]engine.Upcoming, error) {
	p, err := r.prepare(ctx)
	if err != nil {
		return nil, err
	}
	return queryReadable[engine.Upcoming](ctx, r, aheadScript, params{plan: p, previewing: true, within: within, Selection: engine.Selection{Limit: engine.MostListed + 1}})
}

// Locate looks at one row of the rule's table.
func (r *Rule) Locate(ctx context.Context, key string) (engine.Location, error) {
	p, err := r.prepare(ctx)
	if err != nil {
		return engine.Location{}, err
	}
	if len(p.key) > 1 {
		key = strings.Trim(key, "()[]{} ")
	}
	rows, err := query[struct {
		Key         string     `db:"key"`
		DueAt       *time.Time `db:"due_at"`
		Matches     bool       `db:"matches"`
		Placeholder bool       `db:"placeholder"`
		Notified    bool       `db:"notified"`
		InWindow    bool       `db:"in_window"`
		Locked      bool       `db:"locked"`
	}](ctx, r, locateScript, params{plan: p, Sought: key})
	if pg.Classify(err) == pg.BadRow { // the key is not of the columns' types, or due fails
		return engine.Location{Key: key, Reason: fmt.Sprintf("no such row of %s can be read: %s", p.Relation, engine.Cause(err))}, nil
	} else if err != nil {
		return engine.Location{}, fmt.Errorf("look at the row: %w", err)
	}
	found := engine.Location{Key: key, NoHistory: !p.KeepsHistory}
	if len(rows) == 0 {
		found.Gone, found.Reason = true, fmt.Sprintf("there is no such row in %s, by its key (%s)", p.Relation, join(p.key, func(c column) string { return c.Name }))
		return found, nil
	}
	row := rows[0]
	switch found.Key = row.Key; {
	case !row.Matches:
		found.Gone, found.Reason = true, "its row does not match where: "+p.Where
	case row.Placeholder:
		found.Reason = "its row has " + p.placeholderAdvice()
	case row.DueAt == nil:
		found.Reason = fmt.Sprintf("its row has no time in %s, or one after the year 9999, so it is never due", p.IndexOn)
	case row.Notified:
		found.Reason = "the rule has dealt with its row's due time"
	case !row.InWindow:
		found.Passed, found.Leeway = row.DueAt, p.MaxAge
		found.Reason = fmt.Sprintf("its row fell due at %s, which is older than the max_age that the rule has, or had", engine.FormatTime(r.DB, *row.DueAt))
	default:
		found.DueAt, found.Locked = row.DueAt, row.Locked
	}
	return found, nil
}

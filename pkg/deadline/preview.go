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

//go:embed preview.sql
var previewSQL string

var (
	previewScript = newPreviewScript("preview")
	aheadScript   = newPreviewScript("ahead")
	guardScript   = newPreviewScript("guard")
	locateScript  = newPreviewScript("locate")
	valuesScript  = newPreviewScript("values")
)

func newPreviewScript(name string) pg.Script[preview] {
	return newScript[preview](previewSQL + `{{template "` + name + `" .}}`)
}

// preview is what the scripts are written over that say what a rule would do.
type preview struct {
	*plan
	Until     string // the time by which a row counts as due
	Limit     int
	Sought    string // a key
	RowDigest string // as presstime.deadline has it
}

// newPreview has a copy of the plan, and looks so far ahead.
func newPreview(p plan, within time.Duration) preview {
	p.Previews = true
	return preview{plan: &p, Until: "(now() + " + pg.Interval(within) + ")", Limit: engine.MostListed + 1, RowDigest: p.digest(p.zone)}
}

// Preview says what a pass would do.
func (r *Rule) Preview(ctx context.Context) (string, error) {
	p, err := r.prepare(ctx)
	if err != nil {
		return "", err
	}
	now := newPreview(*p, 0)
	counts, err := scanReadable[struct {
		Due        int  `db:"due"`
		TooOld     int  `db:"too_old"`
		Unreadable int  `db:"unreadable"`
		Paused     bool `db:"paused"`
		Counted    bool `db:"counted"` // the guard has had its say
	}](ctx, r, previewScript, now)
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
	if len(now.Unreadable) > 0 {
		text += fmt.Sprintf("; %d for which due fails, such as %q", len(now.Unreadable), now.Unreadable[0])
	}
	if counts[0].Counted {
		return text, nil
	}
	mass, err := r.massDeletion(ctx, now)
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
	return scanReadable[engine.Upcoming](ctx, r, aheadScript, newPreview(*p, within))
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
	rows, err := scan[struct {
		Key         string     `db:"key"`
		DueAt       *time.Time `db:"due_at"`
		Matches     bool       `db:"matches"`
		Placeholder bool       `db:"placeholder"`
		Notified    bool       `db:"notified"`
		InWindow    bool       `db:"in_window"`
		Locked      bool       `db:"locked"`
	}](ctx, r, locateScript, preview{plan: p, Sought: key})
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

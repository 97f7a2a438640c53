package deadline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/presstime/presstime/internal/precondition"
	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/sqltext"
)

// Check has the database plan the rule. Its notes have the index that the rule lacks.
func (r *Rule) Check(ctx context.Context) ([]string, error) {
	p, err := r.prepare(ctx)
	if err != nil {
		return nil, err
	}
	var statements []string
	for _, part := range p.parts() {
		statements = append(statements, part.sql)
	}
	notes, err := precondition.Plan(ctx, r.guests, r.def.Zone, statements...)
	if err != nil {
		return notes, err
	}
	if !p.KeyRequired {
		notes = append(notes, fmt.Sprintf("%s may be NULL; such a row never expires.", p.KeyColumn))
	}
	if p.Where == "true" {
		notes = append(notes, "It has no where, so every overdue row expires.")
	}
	if slices.ContainsFunc(p.Then, func(s sqltext.Statement) bool { return !s.Plannable() }) {
		notes = append(notes, "Its then is planned only up to the first statement that is not a query or a change of rows.")
	}
	indexed, err := r.indexed(ctx, p)
	if err == nil && !indexed {
		notes = append(notes, "No index serves this rule, so each poll reads the whole table. Run:\n"+r.indexSQL(ctx, p))
	}
	return notes, err
}

// indexed asks for a plan with no sequential scan. An index serves if it bounds the due column or,
// for text, if it at least narrows the table to the rule's rows.
func (r *Rule) indexed(ctx context.Context, p *plan) (bool, error) {
	if p.IsText() && p.Where == "true" {
		return true, nil // no index could
	}
	lines, err := query[string](ctx, r, accessScript, params{plan: p})
	if err != nil {
		return false, fmt.Errorf("plan the search for due rows: %w", err)
	}
	text := strings.Join(lines, "\n")
	if p.IsText() {
		return !strings.Contains(text, "Seq Scan") && (strings.Contains(text, "Index Cond") || !strings.Contains(text, "Filter")), nil
	}
	return !strings.Contains(text, "Seq Scan") && !strings.Contains(text, "Sort  (") && strings.Contains(text, "Index Cond"), nil
}

func (r *Rule) indexSQL(ctx context.Context, p *plan) string {
	how, predicate := "CONCURRENTLY ", ""
	if p.RelKind == "p" {
		how = "" // PostgreSQL cannot, on a partitioned table
	}
	if p.Where != "true" && r.fitsIndex(ctx, p) {
		predicate = " WHERE " + p.Where
	}
	return fmt.Sprintf("CREATE INDEX %sON %s (%s)%s;", how, p.Relation, p.DueColumn, predicate)
}

// fitsIndex reports whether "where" can be an index's predicate: immutable, and about the row alone.
// It tries on an empty, temporary copy of the table.
func (r *Rule) fitsIndex(ctx context.Context, p *plan) bool {
	_, err := query[string](ctx, r, predicateScript, params{plan: p})
	return err == nil || database.Code(err) == "42501" || database.Code(err) == "25006" // not allowed to try
}

// Preview says what a pass would do.
func (r *Rule) Preview(ctx context.Context) (string, error) {
	p, err := r.prepare(ctx)
	if err != nil {
		return "", err
	}
	counts, err := query[struct {
		Due        int  `db:"due"`
		Unreadable int  `db:"unreadable"`
		Paused     bool `db:"paused"`
	}](ctx, r, previewScript, params{plan: p, previewing: true})
	if err != nil {
		return "", fmt.Errorf("count the due rows: %w", err)
	}
	text := fmt.Sprintf("%d would expire", counts[0].Due)
	if counts[0].Paused {
		text = fmt.Sprintf("paused, with %d due", counts[0].Due)
	}
	if counts[0].Unreadable > 0 {
		text += fmt.Sprintf("; %d with no readable date in %s", counts[0].Unreadable, p.DueColumn)
	}
	return text, nil
}

package deadline

import (
	"context"
	"fmt"
	"slices"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

// valuesScript looks for placeholders, and for a number that would be a likely time in the other unit.
var valuesScript = newScript(`
	SELECT {{template "has_placeholders" .}} AS placeholders,
	       {{if .PerSecond}}EXISTS (SELECT FROM {{.Relation}} WHERE ({{.Where}}) AND {{template "due" .}}
	                                BETWEEN {{if eq .PerSecond 1}}100000000000 AND 10000000000000{{else}}1 AND 10000000000{{end}})
	       {{else}}false{{end}} AS other_unit`)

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
	notes, err := schema.PlanStatements(ctx, r.Guests, r.def.Zone, statements...)
	if err != nil {
		return notes, err
	}
	for _, c := range p.key {
		if !c.Required {
			notes = append(notes, fmt.Sprintf("%s may be NULL; such a row never expires.", c.Quoted))
		}
	}
	if p.Where == "true" && !p.Notifies() {
		notes = append(notes, "It has no where, so every overdue row expires.")
	}
	if p.Lock() == "" {
		notes = append(notes, "This role may not lock its rows, so a reminder does not wait for a change that has yet to commit.")
	}
	if slices.ContainsFunc(p.Then, func(s pg.Statement) bool { return !s.Plannable() }) {
		notes = append(notes, "Its then is planned only up to the first statement that is not a query or a change of rows.")
	}
	notes = append(notes, r.checkValues(ctx, *p)...)
	index, err := r.checkIndex(ctx, p)
	return append(notes, index...), err
}

// checkValues only warns if it cannot read them, as a large table may have no index yet.
func (r *Rule) checkValues(ctx context.Context, p plan) (notes []string) {
	found, err := queryReadable[struct {
		Placeholders bool `db:"placeholders"`
		OtherUnit    bool `db:"other_unit"`
	}](ctx, r, valuesScript, params{plan: &p, previewing: true})
	switch {
	case err != nil:
		return []string{schema.Warning + "The values of " + p.IndexOn + " could not be read: " + engine.Cause(err)}
	case found[0].OtherUnit && p.PerSecond == 1:
		notes = append(notes, schema.Warning+"Some values of "+p.IndexOn+" look like milliseconds. As seconds, they fall due in thousands of years.")
	case found[0].OtherUnit:
		notes = append(notes, schema.Warning+"Some values of "+p.IndexOn+" look like seconds. As milliseconds they are from 1970, and never due.")
	}
	if found[0].Placeholders {
		notes = append(notes, schema.Warning+"A row has "+p.placeholderAdvice()+".")
	}
	return notes
}

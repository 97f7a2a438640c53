package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

// searchPath is one that a function keeps, as presstime.business_path writes it.
type searchPath string

// find returns the table or the namesake that comes first on the path, with its schema, or "" if none is on it.
func (p searchPath) find(t *table) (name string) {
	before := ", " + string(p) + ", "
	for _, r := range append([]relation{t.relation}, t.namesakes...) {
		if i := strings.Index(before, ", "+r.Schema+", "); i >= 0 {
			name, before = r.String(), before[:i+len(", ")]
		}
	}
	return name
}

// qualified names the layout's tables, each with its schema.
func (c catalog) qualified(layout Layout) pq.StringArray {
	names := pq.StringArray{}
	for _, want := range layout.shapes() {
		if t := c[want.name]; t != nil {
			names = append(names, t.String())
		}
	}
	return names
}

// qualifiedOn is qualified for another search path than the session's.
func (c catalog) qualifiedOn(path searchPath, layout Layout) (names pq.StringArray) {
	for _, want := range layout.shapes() {
		if t := c[want.name]; t != nil && path.find(t) != "" {
			names = append(names, path.find(t))
		}
	}
	return names
}

// namedIn returns the part of the catalog that has the layout's tables which some SQL names.
func (c catalog) namedIn(sql string, layout Layout) catalog {
	named := catalog{}
	for _, want := range layout.shapes() {
		if t, ok := c.usable(want.name); ok && strings.Contains(sql, want.name) {
			named[want.name] = t
		}
	}
	return named
}

// missedBy returns the tables that a search path does not find, or finds a namesake of.
func (c catalog) missedBy(path searchPath) (names []string) {
	for _, t := range c {
		if path.find(t) != t.String() {
			names = append(names, t.String())
		}
	}
	slices.Sort(names)
	return names
}

// shadowed finds the tables of an installation in whose place the search path finds another, such as a backup copy.
func (c catalog) shadowed(installed []string) (problems []pg.Problem) {
	for _, name := range installed {
		for _, t := range c {
			if t.OnPath && slices.ContainsFunc(t.namesakes, func(r relation) bool { return r.String() == name }) {
				problems = append(problems, pg.Problem{Cause: fmt.Sprintf(
					"This role's search path finds %s, and the installation is on %s. Correct the path, or rename the one that is not meant.", t, name)})
			}
		}
	}
	return problems
}

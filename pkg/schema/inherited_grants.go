package schema

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

//go:embed inherited_grants.sql
var inheritedSQL string

// inheritedGrant is what a role has of an object of migrate's making, by the database's default privileges.
// Some hosts serve tables over HTTP as such a role.
type inheritedGrant struct {
	Type, Name, Role, Privileges string

	Own          bool // it is the schema presstime, or is in it
	TakeBack     bool `db:"take_back"`
	WorthWarning bool `db:"worth_warning"`
}

var grantToPublic = regexp.MustCompile(`(?m)^GRANT SELECT ON (.+) TO PUBLIC;`)

// meantForPublic names the tables and views that their own SQL lets every role read.
var meantForPublic = sync.OnceValue(func() (names pq.StringArray) {
	sql := []string{tablesSQL()}
	for _, d := range fullDefinitions() {
		sql = append(sql, d.sql)
	}
	for _, match := range grantToPublic.FindAllStringSubmatch(strings.Join(sql, "\n"), -1) {
		names = append(names, strings.Split(strings.ReplaceAll(match[1], "presstime.", ""), ", ")...)
	}
	return names
})

func readInherited(ctx context.Context, db sqlx.QueryerContext, newTables []string, isFirst bool) (found []inheritedGrant, err error) {
	if err := sqlx.SelectContext(ctx, db, &found, inheritedSQL, append(pq.StringArray{}, newTables...), isFirst, meantForPublic()); err != nil {
		return nil, fmt.Errorf("look for inherited grants: %w", err)
	}
	return found, nil
}

// runStep runs a step that creates objects, and returns the business tables among them. Before that commits,
// it takes back what anonymous roles have inherited. isFirst is for the first step of a new installation.
func (out *Outcome) runStep(ctx context.Context, db *sqlx.DB, isFirst bool, step func(*sqlx.Tx) (newTables []string, err error)) error {
	var taken []inheritedGrant
	err := transact(ctx, db, func(tx *sqlx.Tx) error {
		newTables, err := step(tx)
		if err != nil {
			return err
		}
		if taken, err = readInherited(ctx, tx, newTables, isFirst); err != nil {
			return err
		}
		if taken = slices.DeleteFunc(taken, func(g inheritedGrant) bool { return !g.TakeBack }); len(taken) == 0 {
			return nil
		}
		var script strings.Builder
		for _, g := range taken {
			fmt.Fprintf(&script, "REVOKE %s ON %s %s FROM %s CASCADE;\n", g.Privileges, g.Type, g.Name, g.Role)
		}
		if _, err := tx.ExecContext(ctx, script.String()); err != nil {
			return fmt.Errorf("take back inherited grants: %w", err)
		}
		return nil
	})
	if err == nil {
		out.takenBack = append(out.takenBack, taken...)
	}
	return err
}

// TakenBack says which inherited grants Migrate has revoked. It is "" if there were none.
func (out *Outcome) TakenBack() string {
	if len(out.takenBack) == 0 {
		return ""
	}
	roles := listOf(out.takenBack, func(g inheritedGrant) string { return g.Role })
	names := listOf(out.takenBack, func(g inheritedGrant) string {
		if g.Own {
			return "what is in the schema presstime"
		}
		return g.Name
	})
	return fmt.Sprintf("Took back the grants that the database's default privileges gave to %s, as anonymous visitors may get to use them: on %s. "+
		"If your application uses such a role, grant it what it needs.", roles, names)
}

// InheritedGrants warns of those that Migrate leaves: to an application's roles, and on business tables that it created before.
func InheritedGrants(ctx context.Context, db *sqlx.DB) (warnings []string, err error) {
	found, err := readInherited(ctx, db, nil, false)
	for found = slices.DeleteFunc(found, func(g inheritedGrant) bool { return !g.WorthWarning }); len(found) > 0; {
		first := found[0]
		end := slices.IndexFunc(found, func(g inheritedGrant) bool { return g.Own != first.Own || g.Type != first.Type })
		if end < 0 {
			end = len(found)
		}
		names := listOf(found[:end], func(g inheritedGrant) string { return g.Name })
		roles := listOf(found[:end], func(g inheritedGrant) string { return g.Role })
		warnings = append(warnings, fmt.Sprintf("The %[4]ss below, which migrate created, have inherited grants to %[3]s from the database's default privileges. "+
			"If your host serves them over HTTP, anyone may be able to use them. Unless you mean those roles to have them, run:\n"+
			"REVOKE ALL ON %[1]s %[2]s FROM %[3]s;", first.Type, names, roles, strings.ToLower(first.Type)))
		found = found[end:]
	}
	return warnings, err
}

// listOf gives each value once, in order, with commas between.
func listOf(grants []inheritedGrant, value func(inheritedGrant) string) string {
	values := make([]string, len(grants))
	for i, g := range grants {
		values[i] = value(g)
	}
	slices.Sort(values)
	return strings.Join(slices.Compact(values), ", ")
}

package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/pg"
)

// adoption is the business tables of a database, held against a layout.
type adoption struct {
	Tables  catalog
	Layout  Layout
	Zone    string // of times with no zone, if one has been named
	Adopted bool   // the installation has this layout already
}

// inspection gathers what stands in the way of an adoption. It changes nothing.
type inspection struct {
	adoption

	db       *sqlx.DB
	session  session
	problems []pg.Problem
}

type session struct {
	Database  string `db:"database"`
	Role      string `db:"role"`
	Path      string `db:"path"`
	Home      string `db:"home"` // the schema in which missing tables are created
	MayCreate bool   `db:"may_create"`
}

// inspect says, in notes, what adopting would do with each table, and returns all that has to be
// mended first. It reads whole tables where they have no unique key.
func (a adoption) inspect(ctx context.Context, db *sqlx.DB) (notes []string, problems []pg.Problem, err error) {
	if !a.Layout.HasArticles() {
		return nil, nil, nil
	}
	in := &inspection{adoption: a, db: db}
	if err := db.GetContext(ctx, &in.session, `
		SELECT quote_ident(current_database()) AS database, quote_ident(current_user) AS role,
		       current_setting('search_path') AS path,
		       coalesce(quote_ident(home), '') AS home, coalesce(has_schema_privilege(home, 'CREATE'), false) AS may_create
		FROM (SELECT (`+homeSQL+`) AS home) first`); err != nil {
		return nil, nil, err
	}
	if in.Tables, err = queryCatalog(ctx, db, true); err != nil {
		return nil, nil, err
	}
	in.checkPlaces()
	in.checkZone()
	for _, want := range a.Layout.shapes() {
		if t, ok := in.Tables.usable(want.name); ok {
			in.checkColumns(want, t)
			if err := in.checkKeys(ctx, want, t); err != nil {
				return nil, nil, err
			}
		}
	}
	if err := in.checkArticleIDs(ctx); err != nil {
		return nil, nil, err
	}
	if err := in.checkWidths(ctx); err != nil {
		return nil, nil, err
	}
	return in.notes(), in.problems, nil
}

// misfits is the part of inspect that needs only the catalog, and so can be asked again and again.
func (a adoption) misfits() []pg.Problem {
	in := &inspection{adoption: a}
	for _, want := range a.Layout.shapes() {
		if t, ok := a.Tables.usable(want.name); ok {
			in.checkColumns(want, t)
		} else {
			in.report("The search path finds no plain table " + want.name + ".")
		}
	}
	return in.problems
}

// report adds a problem. Names are quoted by the caller.
func (in *inspection) report(cause string, mend ...string) {
	in.problems = append(in.problems, pg.Problem{Cause: cause, Mend: mend})
}

// checkPlaces makes sure that each table can be reached and indexed, or else created.
func (in *inspection) checkPlaces() {
	var missing, hidden, schemas []string
	for _, want := range in.Layout.shapes() {
		switch t := in.Tables[want.name]; {
		case t == nil && in.Adopted: // an empty one in its place would hide the loss
			in.report(fmt.Sprintf("The table %s is gone. Restore it, or tell `poller migrate` of another --layout, or of --no-articles.", want.name))
		case t == nil:
			missing = append(missing, want.name)
		case !t.OnPath:
			hidden = append(hidden, t.String())
			if !slices.Contains(schemas, t.Schema) {
				schemas = append(schemas, t.Schema)
			}
		case !t.Plain:
			in.report(t.String() + " is a view, or a partitioned or foreign table. Presstime needs a plain table in this database.")
		case !t.Owned && !in.Adopted && (want.name == "wm_news" || want.inserted || len(t.lacks(want)) > 0):
			in.report(fmt.Sprintf("%s does not belong to %s, who so cannot index it. Migrate as its owner, or:", t, in.session.Role),
				fmt.Sprintf("ALTER TABLE %s OWNER TO %s;", t, in.session.Role))
		}
	}
	if len(hidden) > 0 {
		// An empty table created beside the real one would publish nothing, without a word.
		path := strings.TrimPrefix(strings.TrimPrefix(in.session.Path, `""`)+", ", ", ") + strings.Join(schemas, ", ")
		in.report(fmt.Sprintf("The search path of %s does not find %s. Rename what is not meant for Presstime; otherwise:", in.session.Role, strings.Join(hidden, ", ")),
			fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", strings.Join(schemas, ", "), in.session.Role),
			fmt.Sprintf("ALTER DATABASE %s SET search_path = %s;", in.session.Database, path))
	}
	switch {
	case len(missing) == 0 || in.session.MayCreate:
	case in.session.Home == "":
		in.report(fmt.Sprintf("The search path (%s) has no schema to create %s in.", in.session.Path, strings.Join(missing, ", ")),
			fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS public; GRANT USAGE, CREATE ON SCHEMA public TO %s;", in.session.Role),
			fmt.Sprintf("ALTER DATABASE %s SET search_path = public;", in.session.Database))
	default:
		in.report(fmt.Sprintf("%s may not create %s in the schema %s.", in.session.Role, strings.Join(missing, ", "), in.session.Home),
			fmt.Sprintf("GRANT CREATE ON SCHEMA %s TO %s;", in.session.Home, in.session.Role))
	}
}

// checkZone does not let UTC be assumed: west of Greenwich, that would publish hours early.
func (in *inspection) checkZone() {
	if in.Zone != "" || in.Adopted {
		return
	}
	for _, name := range []string{"wm_news", "ap_article"} {
		if t, ok := in.Tables.usable(name); ok {
			if c := t.column("publish_time"); c.Type != "" && !isInstant(c.Type) {
				in.report(t.String() + ".publish_time has no time zone. Name the one that its times are in, such as --timezone Asia/Shanghai or --timezone UTC.")
				return
			}
		}
	}
}

func (in *inspection) notes() []string {
	if in.Adopted {
		return nil
	}
	var notes []string
	for _, want := range in.Layout.shapes() {
		if t, exists := in.Tables[want.name]; !exists {
			notes = append(notes, fmt.Sprintf("%s.%s will be created", in.session.Home, want.name))
		} else {
			note := t.String() + " will be adopted"
			if lacking := slices.DeleteFunc(slices.Clone(want.keys), func(key string) bool { return t.column(key).IsKey }); len(lacking) > 0 {
				note += "; it gets a unique index on " + strings.Join(lacking, ", and one on ")
			}
			notes = append(notes, note)
		}
	}
	return notes
}

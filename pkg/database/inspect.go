package database

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const oldestServer = 15

// inspection gathers what stands in the way of adopting a database. It changes nothing.
type inspection struct {
	db       *DB
	zone     string // as the operator named it, if at all
	server   server
	tables   catalog
	problems []string // each an SQL comment, and under it the SQL that mends it
}

type server struct {
	Version      int    `db:"version"`
	Database     string `db:"database"`
	Role         string `db:"role"`
	Path         string `db:"path"`
	Home         string `db:"home"` // the schema in which missing tables are created
	MayCreate    bool   `db:"may_create"`
	MayAddSchema bool   `db:"may_add_schema"`
	Migrated     bool   `db:"migrated"` // at least in part, so a zone is stored
}

// Inspect says, in notes, what a first Migrate would do with the business tables. If they cannot be
// used, the error names every cause, and all of it but the first line is SQL that mends them.
func Inspect(ctx context.Context, db *DB, zone string) (notes []string, err error) {
	in := &inspection{db: db, zone: zone}
	if err := db.GetContext(ctx, &in.server, `
		SELECT current_setting('server_version_num')::integer / 10000 AS version,
		       quote_ident(current_database()) AS database, quote_ident(current_user) AS role,
		       current_setting('search_path') AS path,
		       coalesce(quote_ident(home), '') AS home, coalesce(has_schema_privilege(home, 'CREATE'), false) AS may_create,
		       has_database_privilege(current_database(), 'CREATE') OR to_regnamespace('presstime') IS NOT NULL AS may_add_schema,
		       EXISTS (SELECT FROM pg_proc p JOIN pg_namespace s ON s.oid = p.pronamespace
		               WHERE s.nspname = 'presstime' AND p.proname = 'timezone') AS migrated
		FROM (SELECT (array_remove(current_schemas(false), 'presstime'))[1] AS home) first`); err != nil {
		return nil, err
	}
	if in.server.Version < oldestServer {
		return nil, fmt.Errorf("%w: it runs PostgreSQL %d, and Presstime needs %d or later", errSetup, in.server.Version, oldestServer)
	}
	if in.tables, err = readCatalog(ctx, db); err != nil {
		return nil, err
	}

	in.checkPlaces()
	in.checkZone()
	for _, want := range shapes {
		if t, ok := in.tables.usable(want.name); ok {
			in.checkColumns(want, t)
			if err := in.checkKeys(ctx, want, t); err != nil {
				return nil, err
			}
		}
	}
	if err := in.checkArticleIDs(ctx); err != nil {
		return nil, err
	}
	if err := in.checkWidths(ctx); err != nil {
		return nil, err
	}
	if len(in.problems) > 0 {
		return nil, fmt.Errorf("%w as it is, and nothing was changed. Read this SQL, then run it or mend each cause your own way:\n\n%s",
			errSetup, strings.Join(in.problems, "\n\n"))
	}
	return in.plan(), nil
}

// report adds a problem. Names are quoted by the caller, and may hold a line break that would end the comment.
func (in *inspection) report(cause string, mend ...string) {
	comment := "-- " + strings.NewReplacer("\n", " ", "\r", " ").Replace(cause)
	in.problems = append(in.problems, strings.Join(append([]string{comment}, mend...), "\n"))
}

// checkPlaces makes sure that each table can be reached and indexed, or else created.
func (in *inspection) checkPlaces() {
	if !in.server.MayAddSchema {
		in.report(in.server.Role+" may not create the schema presstime.", fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s;", in.server.Database, in.server.Role))
	}
	var missing, hidden, schemas []string
	for _, want := range shapes {
		switch t := in.tables[want.name]; {
		case t == nil:
			missing = append(missing, want.name)
		case !t.OnPath:
			hidden = append(hidden, t.String())
			if !slices.Contains(schemas, t.Schema) {
				schemas = append(schemas, t.Schema)
			}
		case !t.Plain:
			in.report(t.String() + " is a view, or a partitioned or foreign table. Presstime needs a plain table in this database.")
		case !t.Owned && !in.server.Migrated:
			in.report(fmt.Sprintf("%s does not belong to %s, who so cannot index it. Migrate as its owner, or:", t, in.server.Role),
				fmt.Sprintf("ALTER TABLE %s OWNER TO %s;", t, in.server.Role))
		}
	}
	if len(hidden) > 0 {
		// An empty table created beside the real one would publish nothing, without a word.
		path := strings.TrimPrefix(strings.TrimPrefix(in.server.Path, `""`)+", ", ", ") + strings.Join(schemas, ", ")
		in.report(fmt.Sprintf("The search path of %s does not find %s. Rename what is not meant for Presstime; otherwise:", in.server.Role, strings.Join(hidden, ", ")),
			fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", strings.Join(schemas, ", "), in.server.Role),
			fmt.Sprintf("ALTER DATABASE %s SET search_path = %s;", in.server.Database, path))
	}
	switch {
	case len(missing) == 0 || in.server.MayCreate:
	case in.server.Home == "":
		in.report(fmt.Sprintf("The search path (%s) has no schema to create %s in.", in.server.Path, strings.Join(missing, ", ")),
			fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS public; GRANT USAGE, CREATE ON SCHEMA public TO %s;", in.server.Role),
			fmt.Sprintf("ALTER DATABASE %s SET search_path = public;", in.server.Database))
	default:
		in.report(fmt.Sprintf("%s may not create %s in the schema %s.", in.server.Role, strings.Join(missing, ", "), in.server.Home),
			fmt.Sprintf("GRANT CREATE ON SCHEMA %s TO %s;", in.server.Home, in.server.Role))
	}
}

// checkZone does not let UTC be assumed: west of Greenwich, that would publish hours early.
func (in *inspection) checkZone() {
	if in.zone != "" || in.server.Migrated {
		return
	}
	for _, name := range []string{"wm_news", "ap_article"} {
		if t, ok := in.tables.usable(name); ok {
			if c := t.column("publish_time"); c.Type != "" && !isInstant(c.Type) {
				in.report(t.String() + ".publish_time has no time zone. Name the one that its times are in, such as --timezone Asia/Shanghai or --timezone UTC.")
				return
			}
		}
	}
}

func (in *inspection) plan() []string {
	var notes []string
	for _, want := range shapes {
		t, exists := in.tables[want.name]
		if !exists {
			notes = append(notes, fmt.Sprintf("%s.%s will be created", in.server.Home, want.name))
		} else if !in.server.Migrated {
			note := t.String() + " will be adopted"
			if lacking := slices.DeleteFunc(slices.Clone(want.keys), func(key string) bool { return t.column(key).IsKey }); len(lacking) > 0 {
				note += "; it gets a unique index on " + strings.Join(lacking, ", and one on ")
			}
			notes = append(notes, note)
		}
	}
	return notes
}

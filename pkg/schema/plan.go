package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/setting"
)

const oldestServer = 15

// Request is what the operator has asked for. What it leaves out stays as it is stored.
type Request struct {
	Zone, Layout         string
	Articles, NoArticles bool
}

// Plan is a request held against a database.
type Plan struct {
	Stored  Installation
	Target  Settings
	Guessed bool // the layout comes from the tables that were found

	adoption

	server server
}

type server struct {
	Version      int    `db:"version"`
	Encoding     string `db:"encoding"`
	Database     string `db:"database"`
	Role         string `db:"role"`
	MayAddSchema bool   `db:"may_add_schema"`
}

// NewPlan works out what Migrate would aim for. It changes nothing.
func NewPlan(ctx context.Context, db *sqlx.DB, request Request) (p Plan, err error) {
	if request.NoArticles && (request.Articles || request.Layout != "") {
		return p, errors.New("--no-articles goes with neither --articles nor --layout")
	}
	if err = db.GetContext(ctx, &p.server, `
		SELECT current_setting('server_version_num')::integer / 10000 AS version, getdatabaseencoding() AS encoding,
		       quote_ident(current_database()) AS database, quote_ident(current_user) AS role,
		       has_database_privilege(current_database(), 'CREATE') OR to_regnamespace('presstime') IS NOT NULL AS may_add_schema`); err != nil {
		return p, err
	}
	if p.server.Version < oldestServer {
		return p, fmt.Errorf("%w: it runs PostgreSQL %d, and Presstime needs %d or later", pg.ErrSetup, p.server.Version, oldestServer)
	}
	if request.Zone = setting.UnambiguousZone(request.Zone); request.Zone != "" { // the server's list of zones may be shorter than this program's
		if _, err = db.ExecContext(ctx, `SELECT now() AT TIME ZONE $1`, request.Zone); err != nil {
			return p, fmt.Errorf("try the time zone in PostgreSQL: %w", err)
		}
	}
	if p.Stored, err = readAnyVersion(ctx, db); err != nil {
		return p, fmt.Errorf("look for an installation: %w", err)
	}
	if err = p.Stored.refuseTooOld(); err != nil {
		return p, err
	}
	if p.Tables, err = readCatalog(ctx, db); err != nil {
		return p, err
	}
	if p.Stored.Version > 0 && p.Stored.Finished == 0 { // version 11 stored no tables, but its trigger kept the path to them
		var path searchPath
		if err = db.GetContext(ctx, &path, `
			SELECT coalesce((SELECT substring(proconfig[1] FROM '^search_path=(.*)') FROM pg_proc WHERE oid = to_regprocedure('presstime.follow_enable()')), '')`); err != nil {
			return p, err
		}
		p.Stored.Tables = p.Tables.qualifiedOn(path, p.Stored.Layout)
	}

	layout := cmp.Or(request.Layout, p.Stored.Name)
	if request.NoArticles {
		layout = ""
	} else if layout == "" && (request.Articles || p.Stored.Version == 0) {
		layout, p.Guessed = p.Tables.guessLayout(), true
	}
	p.Layout = p.Tables.fitLayout(layout, p.Stored.Layout)
	p.Target = Settings{p.Layout, cmp.Or(request.Zone, p.Stored.Zone, "UTC")}
	p.Adopted = p.Stored.Version > 0 && p.Stored.Layout == p.Layout
	// A stored UTC may be only the default, which says nothing of tables that are adopted later.
	if request.Zone != "" || p.Stored.HasArticles() || p.Target.Zone != "UTC" {
		p.Zone = p.Target.Zone
	}
	return p, nil
}

// ServerProblems are the part of Inspect that has nothing to do with the business tables.
func (p Plan) ServerProblems() (problems []pg.Problem) {
	if p.server.Encoding != "UTF8" && p.Stored.Version == 0 {
		problems = append(problems, pg.Problem{Cause: p.encodingAdvice()})
	}
	if !p.server.MayAddSchema {
		problems = append(problems, pg.Problem{
			Cause: p.server.Role + " may not create the schema presstime.",
			Mend:  []string{fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s;", p.server.Database, p.server.Role)},
		})
	}
	return problems
}

// Inspect says, in notes, what Migrate would do with the business tables, and returns all that has
// to be mended first.
func (p Plan) Inspect(ctx context.Context, db *sqlx.DB) (notes []string, problems []pg.Problem, err error) {
	problems = append(p.ServerProblems(), p.Tables.shadowed(p.Stored.Tables)...)
	if p.Stored.HasArticles() && !p.Target.HasArticles() {
		inUse, err := p.Tables.hasRows(ctx, db)
		if err != nil {
			return nil, nil, err
		}
		if inUse {
			problems = append(problems, pg.Problem{Cause: "wm_news or ap_article has rows, which --no-articles would leave unpublished and beyond a takedown. " +
				"Empty or drop those tables first."})
		}
	}
	notes, unfit, err := p.inspect(ctx, db)
	return notes, append(problems, unfit...), err
}

func (p Plan) encodingAdvice() string {
	return fmt.Sprintf("The database's encoding is %s, and Presstime needs UTF-8. Dump it, and restore it into one made with: createdb --template=template0 --encoding=UTF8", p.server.Encoding)
}

// Warnings are what an installation can go on with, but should not.
func (p Plan) Warnings() []string {
	if p.server.Encoding == "UTF8" || p.Stored.Version == 0 {
		return nil
	}
	return []string{p.encodingAdvice() + "\nUntil then lengths count bytes, and a deadline in text is read only if it is in ASCII."}
}

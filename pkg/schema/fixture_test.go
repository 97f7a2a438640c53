package schema_test

import (
	_ "embed"
	"log/slog"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/schema"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

//go:embed testdata/leadnews.sql
var leadnewsSQL string

var inShanghai = schema.Request{Zone: "Asia/Shanghai"}

var quiet = slog.New(slog.DiscardHandler)

// installed is every definition, with its comment and who may use it.
const installed = `
	SELECT string_agg(line, E'\n' ORDER BY line) FROM (
	  SELECT concat_ws(' ', text, comment, ARRAY(SELECT DISTINCT grantee::regrole::text FROM aclexplode(acl) ORDER BY 1)) AS line FROM (
	    SELECT concat(relname, reloptions, pg_get_viewdef(oid), pg_get_indexdef(oid)), obj_description(oid, 'pg_class'),
	           coalesce(relacl, acldefault('r', relowner))
	    FROM pg_class WHERE relnamespace = 'presstime'::regnamespace AND relkind IN ('v', 'i')
	    UNION ALL
	    SELECT pg_get_functiondef(oid), obj_description(oid, 'pg_proc'), coalesce(proacl, acldefault('f', proowner))
	    FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace
	    UNION ALL
	    SELECT concat(tgenabled, pg_get_triggerdef(oid)), NULL, NULL FROM pg_trigger WHERE NOT tgisinternal
	  ) object (text, comment, acl)
	) lines`

// outside is the relations that are not in the schema presstime.
const outside = `SELECT coalesce(string_agg(relname, ' ' ORDER BY relname), '') FROM pg_class WHERE relnamespace = 'public'::regnamespace`

type fixture struct {
	t  *testing.T
	db *pg.DB
}

func newInstalled(t *testing.T) fixture {
	t.Parallel()
	db, _ := pgtest.New(t)
	return fixture{t, db}
}

func newEmpty(t *testing.T) fixture {
	t.Parallel()
	return fixture{t, pgtest.Open(t, pgtest.EmptyURL(t))}
}

// newLeadnews has tables that came from MySQL, and has not been migrated.
func newLeadnews(t *testing.T) fixture {
	f := newEmpty(t)
	f.exec(leadnewsSQL)
	return f
}

// reopen has new connections, with these parameters added to the URL.
func (f fixture) reopen(parameters string) fixture {
	return fixture{f.t, pgtest.Open(f.t, pgtest.Server(f.t).URL(f.get("SELECT current_database()"))+parameters)}
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) exec(sql string) {
	f.t.Helper()
	pgtest.Exec(f.t, f.db, sql)
}

func (f fixture) get(sql string) string {
	f.t.Helper()
	return pgtest.Get[string](f.t, f.db, sql)
}

func (f fixture) want(want, sql string) {
	f.t.Helper()
	pgtest.Want(f.t, f.db, want, sql)
}

func (f fixture) migrate(request schema.Request) schema.Outcome {
	f.t.Helper()
	outcome, err := schema.Migrate(f.t.Context(), f.db.DB, request, quiet)
	f.must(err)
	return outcome
}

// refuses returns the SQL that the refusal gives as its remedy.
func (f fixture) refuses(request schema.Request, words ...string) (mend string) {
	f.t.Helper()
	_, err := schema.Migrate(f.t.Context(), f.db.DB, request, quiet)
	if err == nil {
		f.t.Fatalf("it migrated, and should have said %q", words)
	}
	f.says(err.Error(), words...)
	_, mend, _ = strings.Cut(err.Error(), "\n")
	return mend
}

func (f fixture) says(text string, words ...string) {
	f.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			f.t.Errorf("no %q in:\n%s", word, text)
		}
	}
}

// damage is the causes that a survey finds, a line each.
func (f fixture) damage() string {
	f.t.Helper()
	causes, err := schema.DamageCauses(f.t.Context(), f.db.DB)
	f.must(err)
	return strings.Join(causes, "\n")
}

// restores checks that the SQL does damage with these words, and that a migration undoes all of it.
func (f fixture) restores(sql string, words ...string) {
	f.t.Helper()
	before := f.get(installed)
	f.exec(sql)
	f.says(f.damage(), words...)
	f.migrate(schema.Request{})
	if left := f.damage(); left != "" || f.get(installed) != before {
		f.t.Fatalf("after %s, migrate did not restore all; the survey finds: %s", sql, left)
	}
}

func (f fixture) newRole() string {
	role := pgtest.UniqueName()
	f.exec("CREATE ROLE " + role)
	return role
}

package schema_test

import (
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/schema"
)

// grantsTo names all that a role has been granted itself. 0 is PUBLIC, whose functions are left out.
func grantsTo(role string) string {
	return `SELECT coalesce(string_agg(DISTINCT name, ' ' ORDER BY name), '') FROM (
	          SELECT relname, relacl FROM pg_class WHERE relnamespace IN ('public'::regnamespace, 'presstime'::regnamespace)
	          UNION ALL SELECT proname, proacl FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace
	          UNION ALL SELECT nspname, nspacl FROM pg_namespace WHERE nspname = 'presstime'
	        ) object (name, acl), aclexplode(acl) WHERE grantee = '` + role + `'::regrole AND (grantee <> 0 OR privilege_type <> 'EXECUTE')`
}

func (f fixture) grantByDefault(roles ...string) {
	for _, objects := range []string{"TABLES", "SEQUENCES", "FUNCTIONS", "SCHEMAS"} {
		f.exec(`ALTER DEFAULT PRIVILEGES GRANT ALL ON ` + objects + ` TO ` + strings.Join(roles, ", "))
	}
}

func TestAnonymousRolesInheritNothingAndAnApplicationsRolesDo(t *testing.T) {
	f := newEmpty(t)
	visitor, visitorsGroup, gateway, app, appsGroup, service := f.newRole(), f.newRole(), f.newRole(), f.newRole(), f.newRole(), f.newRole()
	f.exec(`CREATE ROLE anon LOGIN IN ROLE ` + visitorsGroup + `; ALTER ROLE ` + gateway + ` LOGIN NOINHERIT; GRANT ` + visitor + `, ` + service + ` TO ` + gateway + `;
	        ALTER ROLE ` + service + ` BYPASSRLS; ALTER ROLE ` + app + ` LOGIN; CREATE USER ` + appsGroup + `_member IN ROLE ` + appsGroup + `;
	        ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon; CREATE TABLE ap_channel` + channelColumns)
	f.grantByDefault(visitor, visitorsGroup, app, appsGroup, service, "PUBLIC")

	outcome := f.migrate(schema.Request{})
	f.says(outcome.TakenBack(), "PUBLIC", "anon", visitor, visitorsGroup, "public.wm_news", "public.wm_news_id_seq", "the schema presstime")
	f.want("ap_channel", grantsTo("anon")) // which migrate did not create
	f.want("", grantsTo(visitor))
	f.want("", grantsTo(visitorsGroup))
	db, _ := pgtest.New(t)
	f.want(pgtest.Get[string](t, db, grantsTo("0")), grantsTo("0"))
	f.want("false", `SELECT has_table_privilege('public', 'presstime.installation', 'UPDATE')`)
	for _, role := range []string{app, appsGroup + "_member", service} {
		f.exec(`BEGIN; SET LOCAL ROLE ` + role + `; INSERT INTO wm_news (status) VALUES (1); UPDATE wm_news SET status = 2; TABLE ap_article; COMMIT`)
	}

	// What is left is named, with its remedy.
	f.says(strings.Join(outcome.Warnings, "\n"), "public.wm_news", "presstime.event", "presstime.pause(text)", app, service)
	for _, warning := range outcome.Warnings {
		_, remedy, _ := strings.Cut(warning, "\n")
		f.exec(remedy)
	}
	if left, err := schema.InheritedGrants(t.Context(), f.db.DB); err != nil || len(left) > 0 {
		t.Errorf("after the remedy: %v, %v", left, err)
	}

	f.exec(`DROP VIEW presstime.history; DROP FUNCTION presstime.pause`)
	f.migrate(schema.Request{})
	f.want("", grantsTo(visitor))
	f.want("0", `SELECT count(*) FROM presstime.definition WHERE '`+visitor+`' = ANY (grantees)`)
}

func TestAMigrationThatFailsHalfwayHasLeftNoTableOpen(t *testing.T) {
	f := newEmpty(t)
	visitor := f.newRole()
	f.exec(`CREATE SCHEMA presstime; CREATE TABLE presstime.preview_link ()`) // which fails a migration
	f.exec(`ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO ` + visitor)
	outcome, err := schema.Migrate(t.Context(), f.db.DB, schema.Request{}, quiet)
	if err == nil {
		t.Fatal("it migrated")
	}
	f.says(outcome.TakenBack(), visitor, "public.wm_news")
	f.want("", grantsTo(visitor))
}

func TestTablesThatAreAddedLaterInheritNothing(t *testing.T) {
	f := newEmpty(t)
	visitor := f.newRole()
	if outcome := f.migrate(schema.Request{NoArticles: true}); outcome.TakenBack() != "" {
		t.Errorf("with no default privileges it says: %s", outcome.TakenBack())
	}
	f.grantByDefault(visitor)
	f.exec(`ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC`)
	f.migrate(schema.Request{Layout: "wm"})
	f.want("", grantsTo(visitor))
	f.want("true", `SELECT has_function_privilege('public', 'presstime.is_visible(bigint)', 'EXECUTE')`)
}

func TestAnUpgradeClosesOurOwnSchemaAndStopsNothingThatIsAtWork(t *testing.T) {
	f := newInstalled(t)
	visitor, poller := f.newRole(), f.newRole()
	f.grantByDefault(visitor, poller)
	f.exec(`GRANT ALL ON ALL TABLES IN SCHEMA presstime TO ` + visitor + `, ` + poller + `; GRANT ALL ON ALL FUNCTIONS IN SCHEMA presstime TO ` + visitor + `;
	        GRANT USAGE ON SCHEMA presstime TO ` + poller + `; GRANT SELECT ON ap_article TO ` + visitor + `;
	        UPDATE presstime.installation SET finished_version = 18`)
	pollerHad := f.get(grantsTo(poller))

	outcome := f.migrate(schema.Request{})
	f.want("ap_article", grantsTo(visitor))
	f.want(pollerHad, grantsTo(poller))
	f.says(outcome.TakenBack(), visitor)
	f.says(strings.Join(outcome.Warnings, "\n"), "REVOKE ALL ON TABLE public.ap_article FROM "+visitor)
}

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// It has a server of its own, as the roles must not exist yet.
func TestGrantsRunWithPsqlDoAllOrNothing(t *testing.T) {
	t.Parallel()
	psql, err := exec.LookPath("psql")
	if err != nil {
		t.Skip(err)
	}
	server, err := pgtest.StartPostgres(t.Context(), pgtest.PostgresOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, server.Stop()) })
	must(t, server.CreateDatabase(t.Context(), "site", ""))
	in := &installation{t: t}
	in.connect(server.URL("site"))
	in.exec(`CREATE USER owner PASSWORD 'role'; GRANT CREATE ON DATABASE site TO owner; GRANT CREATE ON SCHEMA public TO owner;
	         CREATE USER stranger PASSWORD 'role' CREATEROLE;
	         CREATE TABLE wm_user (id int PRIMARY KEY, name text, password text); GRANT SELECT ON wm_user TO owner`)

	run := func(user string) (string, error) {
		output, err := exec.CommandContext(t.Context(), psql, "--no-psqlrc", asRole(t, in.url, user), "-f", "../../sql/grants.sql", "-c", "SELECT 'went on'").CombinedOutput()
		return string(output), err
	}
	refused := func(user, cause string) (remedy string) {
		t.Helper()
		const state = `SELECT concat(ARRAY(SELECT rolname FROM pg_roles ORDER BY oid), ARRAY(SELECT relacl::text FROM pg_class WHERE relacl IS NOT NULL ORDER BY oid),
		                             ARRAY(SELECT nspacl::text FROM pg_namespace WHERE nspacl IS NOT NULL ORDER BY oid))`
		before := in.value(state)
		output, err := run(user)
		if err == nil || strings.Count(output, "ERROR") != 1 || !strings.Contains(output, cause) || strings.Contains(output, "went on") || in.value(state) != before {
			t.Fatalf("it should stop with %q, and change nothing: %v\n%s", cause, err, output)
		}
		_, remedy, _ = strings.Cut(output, "try again: ")
		remedy, _, _ = strings.Cut(remedy, "\n")
		return remedy
	}
	refused("owner", "poller migrate")
	in.poller("migrate", "--layout=wm", "--database-url", asRole(t, in.url, "owner"))
	in.exec(`GRANT USAGE ON SCHEMA presstime TO stranger`)
	refused("stranger", "belongs to owner")
	createRoles := refused("owner", "may not create roles")
	in.exec(`ALTER ROLE owner CREATEROLE`)
	grantOption := refused("owner", "cannot grant SELECT on wm_user")
	in.exec(`ALTER ROLE owner NOCREATEROLE; REVOKE USAGE ON SCHEMA public FROM PUBLIC; GRANT USAGE ON SCHEMA public TO owner;` + createRoles + grantOption)
	refused("owner", "cannot grant the use of the schema public")
	in.exec(`GRANT USAGE ON SCHEMA public TO PUBLIC`)

	for range 2 {
		if output, err := run("owner"); err != nil || strings.Contains(output, "WARNING") {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	in.expect("true false", `SELECT has_column_privilege('presstime_api', 'wm_user', 'name', 'SELECT') || ' ' || has_column_privilege('presstime_api', 'wm_user', 'password', 'SELECT')`)
	in.exec(`CREATE USER poller PASSWORD 'role' IN ROLE presstime_poller`)
	in.poller("check", "--database-url", asRole(t, in.url, "poller"))
}

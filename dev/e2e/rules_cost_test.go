package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestCheckPrintsARulesStatementsForPsql(t *testing.T) {
	t.Parallel()
	in := newOwnTables(t, tasks+`INSERT INTO task DEFAULT VALUES; CREATE INDEX by_due ON task (due)`,
		`deadlines: {purge: {table: task, due: due, delete: true, then: "SELECT 1\nFROM expired"}}`)
	script := `"$0" check --sql | psql --no-psqlrc --set=ON_ERROR_STOP=1 "$PRESSTIME_DATABASE_URL"`
	output := runToEnd(t, pgtest.Command{Path: "bash", Args: []string{"-o", "pipefail", "-c", script, binary(t, "poller")}, Env: in.env})
	wantText(t, output, "by_due", "Delete on task", "ROLLBACK")
	in.expect("1", `SELECT count(*) FROM task`)
	wantText(t, in.refused("check", "--sql", in.file(`deadlines: {typo: {table: tusk, due: due, delete: true}}`)), "deadline:typo: table: tusk does not exist")
}

func TestAPacedRuleSaysSo(t *testing.T) {
	t.Parallel()
	in := newOwnTables(t, tasks+`INSERT INTO task (due) SELECT now() - interval '1 day' FROM generate_series(1, 1000)`,
		`deadlines: {purge: {table: task, due: due, delete: true, guard: false, pace: {rows_per_second: '5'}}}`)
	poller := in.startReplica("a")
	in.await("paced paced", `SELECT health || ' ' || conditions FROM presstime.dashboard`)
	wantText(t, in.poller("status"), "deadline:purge: it keeps to its rows_per_second of 5")
	wantText(t, in.poller("explain", "deadline:purge", in.value(`SELECT max(id::text COLLATE "C") FROM task`)), "held by its rule's pace")
	awaitSeries(t, poller.listen, `presstime_paced{kind="deadline:purge"} 1`)
}

// newIdleRules has rules that each have a table, and no row yet.
func newIdleRules(t *testing.T, n int) *installation {
	var tables, rules strings.Builder
	for i := range n {
		fmt.Fprintf(&tables, "CREATE TABLE task_%d (id serial PRIMARY KEY, due timestamptz); CREATE INDEX ON task_%[1]d (due);", i)
		fmt.Fprintf(&rules, "\n  r%d: {table: task_%[1]d, due: due, set: due = NULL}", i)
	}
	return newOwnTables(t, tables.String(), "deadlines:"+rules.String())
}

// wantNewRowsNoticed expects that of rules that have begun to poll together.
func (in *installation) wantNewRowsNoticed() {
	in.t.Helper()
	const shared = `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '%presstime.look(%deadline:r%deadline:r%' AND pid <> pg_backend_pid()`
	in.await("true", shared)
	in.exec(`INSERT INTO task_0 (due) VALUES (now()); INSERT INTO task_3 (due) VALUES (now() + interval '1.5 seconds')`)
	in.await("deadline:r0 deadline:r3", `SELECT string_agg(kind, ' ' ORDER BY kind) FROM presstime.history`)
	in.expect("0", `SELECT count(*) FROM presstime.dashboard WHERE last_error IS NOT NULL`)
}

func TestIdleRulesPollTogetherAndNoticeNewRows(t *testing.T) {
	t.Parallel()
	in := newIdleRules(t, 20)
	in.startReplica("a")
	in.wantNewRowsNoticed()
}

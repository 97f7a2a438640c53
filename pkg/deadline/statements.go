package deadline

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// unkept is the name of a statement that is planned each time.
const unkept = "presstime_unkept"

//go:embed statements.sql
var statementsSQL string

var (
	statementScript = newScript[statementParams](`
		{{- if eq .Step "look"}}{{template "look" .}}{{else if eq .Step "list"}}{{template "list" .}}
		{{- else if eq .Step "claim"}}{{template "claim" .}}{{else if eq .Step "change"}}{{template "change" .}}
		{{- else if eq .Step "find"}}{{template "find" .}}{{else if eq .Step "count"}}{{template "count" .}}
		{{- else if eq .Step "estimate"}}{{template "estimate" .}}{{else}}{{template "upcoming" .}}{{end}}`)

	executeScript = pg.NewScript[execution](`DO {{quote .Before}}; {{.Call}}`)

	// movingLiteral matches text that PostgreSQL turns into a time as it prepares a statement.
	movingLiteral = regexp.MustCompile(`(?i)['$][^']*\b(?:now|today|tomorrow|yesterday)\b[^'(]*['$]`)
)

// newScript is for SQL that is written over a plan. A rule's SQL is only ever its data, never its text.
func newScript[P any](text string) pg.Script[P] { return pg.NewScript[P](statementsSQL + text) }

type statementParams struct {
	*plan
	Step string
}

// statement is one of a rule's, as sql/objects/core/plans.sql takes it.
type statement struct {
	name, sql string
	about     string
	example   string // of its arguments
}

func (s statement) call(arguments ...string) string {
	return fmt.Sprintf("EXECUTE %s (%s)", s.name, strings.Join(arguments, ", "))
}

// statements are all that differs from one rule to another. They are written once for each plan.
type statements struct {
	look, list, claim, change, find, count, estimate, upcoming statement
}

// write fills in the statements, and what a batch needs to know of the rule.
func (p *plan) write() error {
	p.statements = statements{
		look:     statement{name: "look", about: "Each poll: when is the first row due, of those that are due after $1?", example: "'0001-01-01Z'"},
		list:     statement{name: "list", about: "The keys of the rows that are due after $1 and by $2, up to $5 of them after the cursor ($3, $4).", example: "'0001-01-01Z', now(), NULL, NULL, 2000"},
		claim:    statement{name: "claim", about: "A batch locks those of its rows that are still due.", example: "'{}'"},
		change:   statement{name: "change", about: "It then changes them, by their tables, places and keys.", example: "'{}', '{}', '{}'"},
		find:     statement{name: "find", about: "Rows as they are now: to see that none is left due, or that a failed one has been edited.", example: "'{}', NULL, NULL"},
		count:    statement{name: "count", about: "For the dashboard: the rows that are due after $1 and by $2, counted up to $3.", example: "now(), '9999-01-01Z', 100001"},
		estimate: statement{name: "estimate", about: "Beyond that, the count is the planner's guess of this, which is never run.", example: "now(), '9999-01-01Z'"},
		upcoming: statement{name: "upcoming", about: "For the view upcoming: the next $1 rows.", example: "200"},
	}
	for _, s := range p.all() {
		body, err := statementScript.Render(statementParams{p, s.name})
		if err != nil {
			return err
		}
		// The same text can mean another thing in another zone, or for a table that was made anew.
		s.name = fmt.Sprintf("presstime_%s_%s", s.name, engine.Hash([]string{body, p.zone, p.OID}))
		if movingLiteral.MatchString(p.Where) || movingLiteral.MatchString(p.Due) || movingLiteral.MatchString(p.Set) {
			s.name = unkept
		}
		s.sql = "PREPARE " + s.name + " " + body
	}
	return p.writeBatch()
}

// all lists those that the rule has, in the order of their use.
func (p *plan) all() []*statement {
	if p.Notifies() {
		return []*statement{&p.look, &p.list, &p.claim, &p.find, &p.count, &p.estimate, &p.upcoming}
	}
	return []*statement{&p.look, &p.list, &p.claim, &p.change, &p.find, &p.count, &p.estimate, &p.upcoming}
}

// SQL returns the rule's statements as a script for psql, which shows their plans and changes nothing.
func (r *Rule) SQL(ctx context.Context) (string, error) {
	p, err := r.prepare(ctx)
	if err != nil {
		return "", err
	}
	var script strings.Builder
	fmt.Fprintf(&script, "-- %s\nBEGIN;\nSET LOCAL timezone = %s;\n", p.Kind(), pq.QuoteLiteral(p.zone))
	for _, s := range p.all() {
		fmt.Fprintf(&script, "\n-- %s\n%s;\nEXPLAIN %s;\nDEALLOCATE %s;\n", s.about, s.sql, s.call(s.example), s.name)
	}
	for _, then := range p.thenSQL("'{}'") {
		fmt.Fprintf(&script, "\n-- then, here with no rows\n-- %s;\n", strings.ReplaceAll(then, "\n", "\n-- "))
	}
	return script.String() + "ROLLBACK;\n", nil
}

// execution is a statement that a poller sends by itself.
type execution struct{ Before, Call string }

// execute runs a statement that only reads, and returns one row. The arguments are SQL. It fails if a policy could
// hide rows, which would then never be due. On stale statistics the planner would sort a whole backlog for its first rows.
func execute[R any](ctx context.Context, db *pg.DB, p *plan, s statement, arguments ...string) (row R, err error) {
	before := fmt.Sprintf("BEGIN PERFORM %s, %s, presstime.prepare(%s); SET LOCAL enable_sort = %t; END",
		engine.ShowAtWork(p.Kind()), p.RequireVisible(), pq.QuoteLiteral(s.sql), s != p.list)
	rows, err := pg.SelectAsGuest[R](ctx, db, p.scanLimits(), executeScript, execution{before, s.call(arguments...)})
	if err != nil {
		return row, blameWhere(ctx, err)
	}
	return rows[0], nil
}

// explainStatement returns the plan of a statement. The options are those of EXPLAIN, each with a comma after it.
func explainStatement(ctx context.Context, db *pg.DB, p *plan, options string, s statement, arguments ...string) (explanation, error) {
	before := fmt.Sprintf("BEGIN PERFORM presstime.prepare(%s); SET LOCAL plan_cache_mode = force_custom_plan; END", pq.QuoteLiteral(s.sql))
	rows, err := pg.SelectAsGuest[[]byte](ctx, db, p.scanLimits(), executeScript, execution{before, "EXPLAIN (" + options + "FORMAT JSON) " + s.call(arguments...)})
	if err != nil {
		return explanation{}, err
	}
	var plans [1]explanation
	err = json.Unmarshal(rows[0], &plans)
	return plans[0], err
}

type explanation struct {
	Milliseconds float64 `json:"Execution Time"`
	Plan         struct {
		Rows float64 `json:"Plan Rows"`
	}
}

// timeSQL is an instant as a literal.
func timeSQL(t time.Time) string {
	return "timestamptz " + pq.QuoteLiteral(string(pq.FormatTimestamp(t.UTC())))
}

// blameWhere explains a time-out of a statement that only looks for due rows.
func blameWhere(ctx context.Context, err error) error {
	if pg.Classify(err) == pg.Timeout && ctx.Err() == nil {
		return fmt.Errorf("the rule's where may be slow for a row, or lack an index: %w", err)
	}
	return err
}

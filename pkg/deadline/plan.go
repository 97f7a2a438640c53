package deadline

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/presstime/presstime/pkg/database"
)

// explainScript has a statement planned, with the rights that it needs checked, and not run.
var explainScript = database.NewScript[string](`EXPLAIN {{.}}`)

// obstacleScript finds what planning would miss, or report with no remedy.
var obstacleScript = database.NewScript[string](`
	SELECT cause FROM (VALUES (presstime.hidden_rows({{quote .}}, '{SELECT, UPDATE}')), (presstime.missing_replica_identity({{quote .}}))) found (cause)
	WHERE cause IS NOT NULL`)

var (
	call   = regexp.MustCompile(`(?i)\bSELECT\b|\(`)
	inList = regexp.MustCompile(`(?i)\bIN\s*\(`)
)

// plan is a rule that has been fitted to its table. Its methods write SQL for the scripts.
type plan struct {
	definition
	table
}

// LastDueAt is the greatest value of the due column that is due at an instant. An index can serve it.
func (p *plan) LastDueAt(instant string) string {
	after := fmt.Sprintf("interval '%d microseconds'", p.After.Microseconds())
	if p.IsDate() {
		return fmt.Sprintf("((%s::timestamp - %s)::date - 1)", instant, after)
	}
	return fmt.Sprintf("(%s - %s)::%s", instant, after, p.DueType)
}

// SetSQL changes the rows whose keys are $1, and returns them if "then" needs them.
func (p *plan) SetSQL() string { return p.setSQL("$1") }

func (p *plan) setSQL(keys string) string {
	update := fmt.Sprintf("UPDATE %s SET %s WHERE %s", p.Relation, p.Set, p.HasKeyIn(keys))
	if len(p.Then) == 0 {
		return update
	}
	return fmt.Sprintf("WITH presstime_changed AS (%s RETURNING ROW(%s.*)::%[2]s AS changed) SELECT ARRAY(TABLE presstime_changed)", update, p.Relation)
}

// HasKeyIn hides the number of keys from the planner, which then uses the key's index.
func (p *plan) HasKeyIn(keys string) string {
	return fmt.Sprintf("%s.%s = ANY ((SELECT %s::text[]::%s[])::%[4]s[])", p.Relation, p.KeyColumn, keys, p.KeyType)
}

// ThenSQL is the statements of "then", each of which has the rows in $1 as expired.
func (p *plan) ThenSQL() []string { return p.thenSQL("$1") }

func (p *plan) thenSQL(rows string) []string {
	statements := make([]string, len(p.Then))
	for i, s := range p.Then {
		if statements[i] = string(s); s.Plannable() {
			statements[i] = s.With(fmt.Sprintf("expired AS (SELECT * FROM unnest(%s::%s[]))", rows, p.Relation))
		}
	}
	return statements
}

// MayReadOtherRows reports whether "where" may read other rows, by a subquery or a function.
func (p *plan) MayReadOtherRows() bool { return call.MatchString(inList.ReplaceAllString(p.Where, "")) }

// StillDueSQL lists those of the keys in $1 that the rule would expire again.
func (p *plan) StillDueSQL() (string, error) { return stillDueScript.Render(params{plan: p}) }

// prepare looks up the table, and has the database plan each part of the rule, so that a mistake
// shows at once and not when the first row is due.
func (r *Rule) prepare(ctx context.Context) (*plan, error) {
	t, err := r.describe(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{definition: r.def, table: t}
	obstacles, err := query[string](ctx, r, obstacleScript, p.Relation)
	if err != nil {
		return nil, fmt.Errorf("look at the policies of %s: %w", p.Relation, err)
	}
	if len(obstacles) > 0 {
		return nil, errors.New(strings.Join(obstacles, "; "))
	}
	return p, r.explain(ctx, p)
}

func (r *Rule) explain(ctx context.Context, p *plan) error {
	for _, part := range p.parts() {
		if _, err := query[string](ctx, r, explainScript, part.sql); err != nil {
			return fmt.Errorf("%s: %w", part.setting, err)
		}
	}
	return nil
}

// part is a statement of the rule that can be planned, and the setting that it comes from.
type part struct{ setting, sql string }

func (p *plan) parts() []part {
	parts := []part{
		{"where", fmt.Sprintf("SELECT FROM %s WHERE (%s) FOR NO KEY UPDATE", p.Relation, p.Where)},
		{"set", p.setSQL("'{}'")},
	}
	for i, statement := range p.thenSQL("'{}'") {
		if !p.Then[i].Plannable() {
			break // what follows may depend on it
		}
		parts = append(parts, part{"then", statement})
	}
	return parts
}

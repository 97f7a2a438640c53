package deadline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// mostData is what one call of jsonb_build_object can take.
const mostData = 50

// explainScript has a statement planned, with the rights that it needs checked, and not run.
var explainScript = pg.NewScript[string](`EXPLAIN {{.}}`)

// obstacleScript finds what planning would miss, or report with no remedy.
var obstacleScript = pg.NewScript[*plan](`
	SELECT cause FROM (VALUES (presstime.hidden_rows({{quote .Relation}}, {{quoteAll .Commands}}))
	                          {{- if not .Notifies}}, (presstime.missing_replica_identity({{quote .Relation}})){{end}}) found (cause)
	WHERE cause IS NOT NULL`)

var (
	call   = regexp.MustCompile(`(?i)\bSELECT\b|\(`)
	inList = regexp.MustCompile(`(?i)\bIN\s*\(`)

	// assigned matches the names that a SET assigns to, alone or in a list, and some that it only reads.
	assigned = regexp.MustCompile(`((?:"[^"]*")+|[\pL\d_$]+)\s*[=,)]`)

	// wide matches the types of whole numbers that a double cannot hold.
	wide = regexp.MustCompile(`^(?:bigint|numeric\((?:1[6-9]|[2-9]\d|\d{3,}),0\))(\[\])?$`)
)

// plan is a rule that has been fitted to its table. Its methods write SQL for the scripts.
type plan struct {
	definition
	table

	Digest    string // of its definition, which has to be in force
	key, data []column
	title     *column

	DueValue, DueType string
	IndexOn           string // due, as an index has it
	IsExpression      bool
	SkipsUnreadable   bool     // the expression has failed for some rows, and is not evaluated for those
	Unreadable        []string // their keys, in a preview; otherwise they are parked

	ofTwins string // what an action adds to its keys, if a child table can have the same key again
}

// prepare looks up the table, and has the database plan each part of the rule, so that a mistake
// shows at once and not when the first row is due.
func (r *Rule) prepare(ctx context.Context) (*plan, error) {
	t, err := r.describe(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{definition: r.def, table: t, Digest: r.Definition().Digest}
	if err := p.findColumns(); err != nil {
		return nil, err
	}
	if err := r.findDue(ctx, p); err != nil {
		return nil, err
	}
	if p.HasChildren {
		isDue, err := isDueScript.Render(params{plan: p})
		if err != nil {
			return nil, err
		}
		p.ofTwins = " AND " + isDue
	}
	obstacles, err := query[string](ctx, r, obstacleScript, p)
	if err != nil {
		return nil, fmt.Errorf("look at the policies of %s: %w", p.Relation, err)
	}
	if len(obstacles) > 0 {
		return nil, errors.New(strings.Join(obstacles, "; "))
	}
	return p, r.explain(ctx, r.Guests, p)
}

func (p *plan) findColumns() error {
	var key, data, title error
	p.key, key = p.findKey(p.Key)
	p.data, data = p.columnList("data", p.Data)
	shown := p.data
	if p.Title != "" {
		p.title = new(column)
		*p.title, title = p.column("title", p.Title)
		shown = append(slices.Clone(shown), *p.title)
	}
	switch err := cmp.Or(key, data, title); {
	case err != nil:
		return err
	case len(p.data) > mostData:
		return fmt.Errorf("data: names over %d columns", mostData)
	case !p.KeepsHistory && slices.ContainsFunc(p.key, func(c column) bool { return slices.Contains(shown, c) }):
		return errors.New("history: false keeps the key out of views and events, but title or data names it")
	}
	return nil
}

func (r *Rule) explain(ctx context.Context, db *pg.DB, p *plan) error {
	for _, part := range p.parts() {
		if _, err := pg.SelectAsGuest[string](ctx, db, r.limits(engine.Selection{Timeout: batchTimeout}), explainScript, part.sql); err != nil {
			return fmt.Errorf("%s: %w%s", part.setting, err, p.advise(part, err))
		}
	}
	return nil
}

// advise adds the remedy to an error of planning, where the server's words lack it.
func (p *plan) advise(part part, err error) string {
	const undefinedColumn, noPrivilege = "42703", "42501"
	switch code := pg.Code(err); {
	case code == undefinedColumn && part.setting == "where" && oneName.MatchString(p.Where) && p.Where != strings.ToLower(p.Where):
		return fmt.Sprintf(`; YAML takes the double quotes off a name, so write where: '"%s"'`, p.Where)
	case code == noPrivilege && part.setting == "where" && !p.Lockable && !p.Notifies():
		return "; locking its rows takes SELECT, and UPDATE on at least one column"
	case code == noPrivilege && strings.Contains(part.sql, "INSERT INTO presstime."):
		return "; run sql/grants.sql"
	}
	return ""
}

// part is a statement of the rule that can be planned, and the setting that it comes from.
type part struct{ setting, sql string }

func (p *plan) parts() []part {
	parts := []part{{"where", fmt.Sprintf("SELECT FROM %s WHERE (%s) %s", p.Relation, p.Where, p.Lock())}}
	if p.IsExpression {
		parts = append(parts, part{"due", fmt.Sprintf("SELECT FROM %s WHERE %s IS NULL", p.Relation, p.DueValue)})
	}
	if action := p.actionSQL("'{}'"); action != "" {
		parts = append(parts, part{p.Action, action})
	}
	if p.Notifies() {
		parts = append(parts, part{"notify", "WITH pruned AS (DELETE FROM presstime.notified WHERE key IS NULL) INSERT INTO presstime.notified DEFAULT VALUES"})
	}
	if !p.KeepsHistory {
		parts = append(parts, part{"history", "INSERT INTO presstime.tally DEFAULT VALUES"})
	}
	for i, statement := range p.thenSQL("'{}'") {
		if !p.Then[i].Plannable() {
			break // what follows may depend on it
		}
		parts = append(parts, part{"then", statement})
	}
	return parts
}

// Lock is the claim's locking clause. A rule that only notifies does without, if its role may only read.
func (p *plan) Lock() string {
	switch {
	case p.Action == actionDelete:
		return "FOR UPDATE SKIP LOCKED"
	case p.Notifies() && !p.Lockable:
		return ""
	}
	return "FOR NO KEY UPDATE SKIP LOCKED"
}

// Commands are those whose policies could hide a row from the rule.
func (p *plan) Commands() []string {
	commands := []string{"SELECT"}
	if p.Lock() != "" {
		commands = append(commands, "UPDATE")
	}
	if p.Action == actionDelete {
		commands = append(commands, "DELETE")
	}
	return commands
}

// ActionSQL acts on the rows whose keys are $1. It returns them if "then" needs them, and a report: the data of
// each row by its key, if events need that; and each row's old key by its new one, if "set" changes keys.
func (p *plan) ActionSQL() string { return p.actionSQL("$1") }

func (p *plan) actionSQL(keys string) string {
	var change string
	chosen, oldKey := p.HasKeyIn(keys)+p.ofTwins, p.KeyText()
	switch {
	case p.Action == actionDelete:
		change = fmt.Sprintf("DELETE FROM %s WHERE %s", p.Relation, chosen)
	case p.setsKey():
		oldKey = "presstime_old_key"
		change = fmt.Sprintf("UPDATE %s SET %s FROM unnest((SELECT %s::text[])) %s WHERE %s%s", p.Relation, p.Set, keys, oldKey, p.HasKey(oldKey), p.ofTwins)
	case p.Action == actionSet:
		change = fmt.Sprintf("UPDATE %s SET %s WHERE %s", p.Relation, p.Set, chosen)
	}
	if len(p.Then)+len(p.data) == 0 && !p.setsKey() {
		return change
	}
	row, rows, newKey := "NULL", "NULL::"+p.Relation+"[]", "NULL"
	var report []string
	if len(p.Then) > 0 {
		row, rows = fmt.Sprintf("ROW(%s.*)::%[1]s", p.Relation), "ARRAY(SELECT changed FROM presstime_changed)"
	}
	if len(p.data) > 0 {
		report = append(report, "'data', (SELECT jsonb_object_agg(old_key, data) FROM presstime_changed)")
	}
	if p.setsKey() {
		newKey, report = p.KeyText(), append(report, "'old_keys', (SELECT jsonb_object_agg(new_key, old_key) FROM presstime_changed WHERE new_key IS NOT NULL)")
	}
	returned := fmt.Sprintf("%s, %s, %s, jsonb_build_object(%s)", row, oldKey, newKey, join(p.data, p.dataSQL))
	if p.Notifies() {
		change = fmt.Sprintf("SELECT %s FROM %s WHERE %s", returned, p.Relation, chosen)
	} else {
		change += " RETURNING " + returned
	}
	return fmt.Sprintf("WITH presstime_changed (changed, old_key, new_key, data) AS (%s) SELECT %s, jsonb_build_object(%s)", change, rows, strings.Join(report, ", "))
}

// setsKey reports whether "set" may assign to a column of the key.
func (p *plan) setsKey() bool {
	return slices.ContainsFunc(assigned.FindAllStringSubmatch(p.Set, -1), func(name []string) bool {
		c, err := p.column("set", name[1])
		return err == nil && slices.Contains(p.key, c)
	})
}

func (p *plan) dataSQL(c column) string {
	value := p.of(c)
	if part := wide.FindStringSubmatch(c.Declared); part != nil {
		value += "::text" + part[1]
	}
	return pq.QuoteLiteral(c.Name) + ", " + value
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

// Shown is the key and the title of a row that is not in trouble, as operators may see them.
func (p *plan) Shown() string {
	key, title := "NULL::text", "NULL::text"
	if p.KeepsHistory {
		key = p.KeyText()
	}
	if p.title != nil {
		title = "left(" + p.of(*p.title) + "::text, 200)"
	}
	return key + " AS presstime_shown_key, " + title + " AS presstime_title"
}

// MayReadOtherRows reports whether "where" or "due" may read other rows, by a subquery or a function.
func (p *plan) MayReadOtherRows() bool {
	return call.MatchString(inList.ReplaceAllString(p.Where, "")) || p.IsExpression && call.MatchString(p.Due)
}

// StillDueSQL lists those of the keys in $1 that the rule would expire again.
func (p *plan) StillDueSQL() (string, error) { return stillDueScript.Render(params{plan: p}) }

// UpcomingSQL selects the rows that are not due yet.
func (p *plan) UpcomingSQL() (string, error) { return upcomingScript.Render(params{plan: p}) }

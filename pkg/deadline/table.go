package deadline

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"
)

const (
	typeInstant = "timestamp with time zone"
	typeWall    = "timestamp without time zone"
	typeDate    = "date"
	typeText    = "text"
)

var qualified = regexp.MustCompile(`^((?:"[^"]*")+|[^."]+)\.(.+)$`)

// table is what the catalog says of a rule's table. Its names are quoted where they need it.
type table struct {
	Relation    string `db:"relation"`
	BareName    string `db:"bare_name"`
	RelKind     string `db:"relkind"`
	Columns     string `db:"columns"`
	KeyColumn   string `db:"key_column"`
	KeyType     string `db:"key_type"`
	KeyRequired bool   `db:"key_required"`
	KeyUnique   bool   `db:"key_unique"`
	DueColumn   string `db:"due_column"`
	DueType     string `db:"due_type"`
}

func (t table) IsText() bool { return t.DueType == typeText }
func (t table) IsDate() bool { return t.DueType == typeDate }

func (t table) defaultInterval() time.Duration {
	if t.IsText() || t.IsDate() {
		return time.Minute
	}
	return time.Second
}

// spellings has what each name of a rule may stand for, best first.
type spellings struct{ Table, Key, Due []string }

// spell tries a name as it is written before SQL's lower case, as YAML takes the quotes off "Order".
func spell(name string) []string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return []string{strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)}
	}
	return []string{name, strings.ToLower(name)}
}

func spellTable(name string) []string {
	var names []string
	if part := qualified.FindStringSubmatch(name); part != nil {
		for _, schema := range spell(part[1]) {
			for _, table := range spell(part[2]) {
				names = append(names, pq.QuoteIdentifier(schema)+"."+pq.QuoteIdentifier(table))
			}
		}
	}
	for _, table := range spell(name) {
		names = append(names, pq.QuoteIdentifier(table))
	}
	return names
}

func (r *Rule) describe(ctx context.Context) (table, error) {
	found, err := query[table](ctx, r, describeScript, spellings{spellTable(r.def.Table), spell(r.def.Key), spell(r.def.Due)})
	if err != nil {
		return table{}, fmt.Errorf("look up the table %s: %w", r.def.Table, err)
	}
	if len(found) == 0 {
		return table{}, fmt.Errorf("table: %s does not exist; if it is not on the search path, write SCHEMA.TABLE", r.def.Table)
	}
	switch t := found[0]; {
	case t.RelKind != "r" && t.RelKind != "p":
		return t, fmt.Errorf("table: %s is not a table, so its rows cannot be claimed", t.Relation)
	case t.KeyColumn == "":
		return t, fmt.Errorf("key: %s has no column %s; it has %s", t.Relation, r.def.Key, t.Columns)
	case t.DueColumn == "":
		return t, fmt.Errorf("due: %s has no column %s; it has %s", t.Relation, r.def.Due, t.Columns)
	case !t.KeyUnique && t.RelKind == "p":
		return t, fmt.Errorf("key: %s has no unique index of its own; if %s is partitioned by another column, write a rule for each partition", t.KeyColumn, t.Relation)
	case !t.KeyUnique:
		return t, fmt.Errorf("key: %s is not unique, so a row could expire with another: name the primary key, or CREATE UNIQUE INDEX CONCURRENTLY ON %s (%[1]s)", t.KeyColumn, t.Relation)
	case !slices.Contains([]string{typeInstant, typeWall, typeDate, typeText}, t.DueType):
		return t, fmt.Errorf("due: %s has the type %s; it must be timestamptz, timestamp, date or text", t.DueColumn, t.DueType)
	default:
		return t, nil
	}
}

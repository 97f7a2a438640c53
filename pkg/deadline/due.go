package deadline

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	typeInstant = "timestamp with time zone"
	typeWall    = "timestamp without time zone"
	typeDate    = "date"
	typeText    = "text"
)

var (
	integerTypes = []string{"smallint", "integer", "bigint"}
	numberTypes  = append([]string{"numeric", "real", "double precision"}, integerTypes...)

	oneName = regexp.MustCompile(`^(?:[\pL\d_$]+|"[^"]*")$`)

	// typeScript evaluates the expression for no row.
	typeScript = pg.NewScript[*plan](`
		SELECT CASE WHEN base.typcategory = 'S' THEN 'text' ELSE format_type(base.oid, -1) END
		FROM pg_type declared JOIN pg_type base ON base.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
		WHERE declared.oid = (SELECT pg_typeof((SELECT {{.DueValue}} FROM {{.Relation}} LIMIT 0)))`)
)

// findDue takes due for a column if the table has one of that name, and otherwise for an expression.
func (r *Rule) findDue(ctx context.Context, p *plan) error {
	c, err := p.column("due", p.Due)
	switch {
	case err == nil:
		p.DueValue, p.IndexOn, p.DueType = p.of(c), c.Quoted, c.Type
		if c.IsText {
			p.DueType = typeText
		}
	case oneName.MatchString(p.Due):
		return err
	default:
		expression, err := pg.Clause("SELECT", p.Due)
		if err != nil {
			return fmt.Errorf("due: %w", err)
		}
		p.DueValue, p.IndexOn, p.IsExpression = "("+expression+")", "("+expression+")", true
		types, err := query[string](ctx, r, typeScript, p)
		if err != nil {
			return fmt.Errorf("due: is no column of %s, and as an expression: %w", p.Relation, err)
		}
		p.DueType = types[0]
	}
	switch isNumber := slices.Contains(numberTypes, p.DueType); {
	case isNumber && p.PerSecond == 0:
		return fmt.Errorf("due: %s has the type %s; if it counts from 1970, add epoch: seconds or epoch: milliseconds", p.IndexOn, p.DueType)
	case !isNumber && p.PerSecond != 0:
		return fmt.Errorf("epoch: is for a number, but %s has the type %s", p.IndexOn, p.DueType)
	case !isNumber && !slices.Contains([]string{typeInstant, typeWall, typeDate, typeText}, p.DueType):
		return errors.New("due: " + p.IndexOn + " has the type " + p.DueType + "; it must be timestamptz, timestamp, date, text, or a number with epoch")
	}
	return nil
}

func (p *plan) IsText() bool { return p.DueType == typeText }
func (p *plan) IsDate() bool { return p.DueType == typeDate }

func (p *plan) defaultInterval() time.Duration {
	if p.IsText() || p.IsDate() {
		return time.Minute
	}
	return time.Second
}

// AfterSQL is after as an interval. PostgreSQL adds the months first, on the calendar of the rule's zone.
func (d definition) AfterSQL() string {
	return fmt.Sprintf("interval '%d months %d microseconds'", d.Months, d.After.Microseconds())
}

// LastDueAt is the greatest value of due that can be due at an instant. An index can serve it.
func (p *plan) LastDueAt(instant string) string {
	if p.Months == 0 {
		return p.asDue(p.beforeFixed(instant))
	}
	return p.asDue(fmt.Sprintf("presstime.last_before_months(%s::timestamp, interval '%d months')", p.beforeFixed(instant), p.Months))
}

// AllDueAt is a value of due up to which every row is due at an instant. With months it is less than LastDueAt, and
// only some of the rows between them are due. The hours allow for a change of clocks at each end of the months.
func (p *plan) AllDueAt(instant string) string {
	if p.Months == 0 {
		return p.LastDueAt(instant)
	}
	return p.asDue(fmt.Sprintf("(%s - interval '4 hours' - interval '%d months')", p.beforeFixed(instant), p.Months))
}

// beforeFixed takes from an instant all that is added to due but the months.
func (p *plan) beforeFixed(instant string) string {
	if p.IsDate() {
		return fmt.Sprintf("(%s::timestamp - interval '1 day %d microseconds')", instant, p.After.Microseconds())
	}
	return fmt.Sprintf("(%s - interval '%d microseconds')", instant, p.After.Microseconds())
}

// asDue writes a time in the type of due.
func (p *plan) asDue(at string) string {
	count := fmt.Sprintf("(extract(epoch FROM %s::timestamptz) * %d)", at, p.PerSecond)
	switch {
	case slices.Contains(integerTypes, p.DueType):
		return "floor" + count + "::bigint"
	case p.PerSecond != 0:
		return count + "::" + strings.Replace(p.DueType, "real", "double precision", 1)
	}
	return at + "::" + p.DueType
}

// FirstDue is the least value of due that is no placeholder. For a timestamptz, 1971 begins in the rule's
// zone or in UTC, whichever is first, so that a rule may write that day either way.
func (p *plan) FirstDue() string {
	if p.DueType == typeInstant {
		return "least(timestamptz '1971-01-01', " + p.startOf1971() + ")"
	}
	return p.startOf1971()
}

// startOf1971 is a literal that means the same in every session, as it must if an index is to have it.
func (p *plan) startOf1971() string {
	switch {
	case p.PerSecond != 0:
		return fmt.Sprint(365 * 24 * 60 * 60 * p.PerSecond)
	case p.DueType == typeInstant:
		return "'1971-01-01Z'"
	}
	return "'1971-01-01'"
}

// placeholderAdvice follows "a row has". The due that it advises leaves NULL as it is, which greatest would not.
func (p *plan) placeholderAdvice() string {
	early := p.IndexOn + " < " + p.startOf1971()
	if p.IsText() {
		early = "presstime.read_due(" + p.IndexOn + ") = '-infinity'"
	}
	return fmt.Sprintf("a value before 1971 in %s, which is taken for a placeholder or a wrong unit, and is never due. "+
		"If it means at once, write `due: CASE WHEN %s THEN %s ELSE %[1]s END`. If it is a real date, such as a birth, add the wait in due and not in after",
		p.IndexOn, early, p.startOf1971())
}

// Never is the least value of due that stands for no time at all: the year 10000.
func (p *plan) Never() string {
	if p.PerSecond != 0 {
		return fmt.Sprint(253402300800 * p.PerSecond)
	}
	return "'10000-01-01'"
}

// Slack is by how much the order of due can differ from that of time, where the clocks change.
func (p *plan) Slack() time.Duration {
	switch p.DueType {
	case typeWall:
		return 3 * time.Hour
	case typeDate:
		return 24 * time.Hour
	}
	return time.Second
}

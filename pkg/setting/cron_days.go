package setting

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// starBit is how the library marks a field that is * or ?.
const starBit = 1 << 63

var (
	dayParser     = cron.NewParser(cron.Dom)
	weekdayParser = cron.NewParser(cron.Dow)

	lastDay      = regexp.MustCompile(`^[L$](?:-(\d\d?))?(W)?$`)
	nearWeekday  = regexp.MustCompile(`^([1-9]|[12]\d|3[01])W$`)
	nthWeekday   = regexp.MustCompile(`^(\w+?)(?:#([1-5])|L)$`)
	weekdayRange = regexp.MustCompile(`^([*?]|\w+)(?:-(\w+))?(?:/([1-7]))?$`)

	weekdayNames = strings.Fields("SUN MON TUE WED THU FRI SAT")
)

// dayField is the day or the weekday of a spec: the library's bits, and a test for each term that it lacks.
type dayField struct {
	bits  uint64
	tests []func(time.Time) bool
}

func (f dayField) has(number int, day time.Time) bool {
	return f.bits&(1<<number) != 0 || slices.ContainsFunc(f.tests, func(test func(time.Time) bool) bool { return test(day) })
}

func (f dayField) isEmpty() bool { return f.bits == 0 && f.tests == nil }

// daySet are those on which a spec fires.
type daySet struct {
	ofMonth, ofWeek dayField
	both            bool // have to match, and not just either
}

func (d daySet) has(day time.Time) bool {
	ofMonth, ofWeek := d.ofMonth.has(day.Day(), day), d.ofWeek.has(int(day.Weekday()), day)
	return ofMonth && ofWeek || !d.both && (ofMonth || ofWeek)
}

func parseDays(ofMonth, ofWeek string, dialect Dialect) (d daySet, err error) {
	for term := range terms(ofMonth) {
		err = cmp.Or(err, d.ofMonth.addDays(term))
	}
	for term := range terms(ofWeek) {
		err = cmp.Or(err, d.ofWeek.addWeekdays(term, dialect))
	}
	switch dialect {
	case vixie:
		d.both = ofMonth[0] == '*' || ofWeek[0] == '*' || ofMonth == "?" || ofWeek == "?"
	case spring, quartz:
		d.both = true
	default:
		d.both = (d.ofMonth.bits|d.ofWeek.bits)&starBit != 0
	}
	return d, err
}

func terms(field string) iter.Seq[string] {
	return strings.FieldsFuncSeq(strings.ToUpper(field), func(r rune) bool { return r == ',' })
}

// add has the library read a term.
func (f *dayField) add(parser cron.Parser, term string) error {
	parsed, err := parser.Parse(term)
	spec, ok := parsed.(*cron.SpecSchedule)
	switch {
	case !ok:
		return fmt.Errorf("cannot be read: %w", err)
	case parser == dayParser:
		f.bits |= spec.Dom
	default:
		f.bits |= spec.Dow
	}
	return nil
}

func (f *dayField) addDays(term string) error {
	if part := lastDay.FindStringSubmatch(term); part != nil {
		f.tests = append(f.tests, func(day time.Time) bool { return isDay(day, monthLength(day)-number(part[1]), part[2] != "") })
	} else if part := nearWeekday.FindStringSubmatch(term); part != nil {
		f.tests = append(f.tests, func(day time.Time) bool { return isDay(day, number(part[1]), true) })
	} else {
		return f.add(dayParser, term)
	}
	return nil
}

// isDay reports whether day has this date or, with workday, is the Monday to Friday of its month that is nearest to it.
func isDay(day time.Time, date int, workday bool) bool {
	if date < 1 || date > monthLength(day) {
		return false
	}
	switch weekday := day.AddDate(0, 0, date-day.Day()).Weekday(); {
	case !workday:
	case weekday == time.Saturday && date == 1:
		date += 2
	case weekday == time.Saturday:
		date--
	case weekday == time.Sunday && date == monthLength(day):
		date -= 2
	case weekday == time.Sunday:
		date++
	}
	return day.Day() == date
}

func monthLength(day time.Time) int {
	return time.Date(day.Year(), day.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// number reads digits that a pattern has matched. None is 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func (f *dayField) addWeekdays(term string, dialect Dialect) error {
	if dialect == quartz && term == "L" {
		term = "SAT"
	}
	if part := nthWeekday.FindStringSubmatch(term); part != nil {
		weekday, err := dialect.weekday(part[1])
		f.tests = append(f.tests, func(day time.Time) bool {
			last := part[2] == "" && day.Day()+7 > monthLength(day)
			return int(day.Weekday()) == weekday%7 && (last || (day.Day()+6)/7 == number(part[2]))
		})
		return err
	}
	part := weekdayRange.FindStringSubmatch(term)
	if dialect == "" && f.add(weekdayParser, term) == nil {
		return nil
	} else if part == nil {
		return fmt.Errorf("has the weekday %s: write one such as MON, 1, MON-FRI, MON#1 or FRIL", term)
	}
	first, last, err := dialect.weekdays(part[1], part[2], part[3] != "")
	for weekday := first; weekday <= last && err == nil; weekday += max(number(part[3]), 1) {
		err = f.add(weekdayParser, weekdayNames[weekday%7])
	}
	return err
}

// weekday reads a name or a number. Monday is 1, and Sunday 0 or 7, whichever the dialect counts it as.
func (d Dialect) weekday(text string) (int, error) {
	n, err := strconv.Atoi(text)
	switch name := slices.Index(weekdayNames, text); {
	case name == 0 && d == spring:
		return 7, nil
	case name >= 0:
		return name, nil
	case text == "L":
		return 0, errors.New("has L alone as its weekday: write the last day of the month as L in the field of the day, or a last Friday as FRIL")
	case d == quartz && (err != nil || n < 1 || n > 7):
		return 0, fmt.Errorf("has the weekday %s, but Quartz has SUN to SAT, or 1 to 7", text)
	case err != nil || n > 7:
		return 0, fmt.Errorf("has the weekday %s: write SUN to SAT, or 0 to 7", text)
	case d == quartz:
		return n - 1, nil
	}
	return n, nil
}

// weekdays reads a range, which may go on into the next week. One with a step and no end goes to the end of the dialect's week.
func (d Dialect) weekdays(from, to string, stepped bool) (first, last int, err error) {
	weekStart, weekEnd := 0, 7
	switch d {
	case spring:
		weekStart = 1
	case quartz:
		weekEnd = 6
	}
	if from == "*" || from == "?" {
		return weekStart, weekEnd, nil
	}
	if first, err = d.weekday(from); to == "" && stepped {
		return first, weekEnd, err
	}
	last, lastErr := d.weekday(cmp.Or(to, from))
	if last < first {
		last += 7
	}
	return first, last, cmp.Or(err, lastErr)
}

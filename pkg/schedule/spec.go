package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

var (
	parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

	quartzDay = regexp.MustCompile(`(?i)#|(^|[,\d])(L|W|LW)($|[,-])|(SUN|MON|TUE|WED|THU|FRI|SAT)L`)
	seventh   = regexp.MustCompile(`(^|[,-])7($|[,/])`)
	step      = regexp.MustCompile(`/(\d+)`)

	// fieldSizes has the number of values in each field, seconds first.
	fieldSizes = []int{60, 60, 24, 31, 12, 7}
)

// parseSpec returns a calendar that still lacks its zone.
func parseSpec(spec string) (calendar, error) {
	fields := strings.Fields(spec)
	c := calendar{spec: strings.Join(fields, " ")}
	if len(fields) == 0 {
		return c, errors.New(`is missing: write a spec such as "0 9 * * MON", "@daily" or "@every 90s"`)
	}
	if strings.HasPrefix(c.spec, "@") {
		c.spec = strings.ToLower(c.spec)
	}
	if err := c.parse(fields); err != nil {
		return c, fmt.Errorf("%q %w", c.spec, err)
	}
	return c, nil
}

func (c *calendar) parse(fields []string) error {
	if interval, ok := strings.CutPrefix(c.spec, "@every"); ok {
		var err error
		if c.every, err = time.ParseDuration(strings.ReplaceAll(interval, " ", "")); err != nil {
			return errors.New("needs an interval in h, m and s, such as 90s or 36h")
		}
		if c.every < time.Second || c.every%time.Second != 0 {
			return errors.New("needs a whole number of seconds, at least one")
		}
		return nil
	}
	descriptor := strings.HasPrefix(c.spec, "@")
	if !descriptor {
		if err := checkFields(fields); err != nil {
			return err
		}
	}
	parsed, err := parser.Parse(c.spec)
	f, ok := parsed.(*cron.SpecSchedule)
	switch {
	case err != nil && descriptor:
		return errors.New("is not supported: use @yearly, @monthly, @weekly, @daily, @hourly or @every")
	case err != nil || !ok:
		return fmt.Errorf("cannot be read: %w", err)
	case min(f.Second, f.Minute, f.Hour, f.Dom, f.Month, f.Dow) == 0:
		return errors.New("would never fire: one of its fields lists nothing")
	case f.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero():
		return errors.New("would never fire: none of its months has that day")
	}
	c.fields = f
	return nil
}

// checkFields names what other crons take and the library refuses obscurely, misreads or panics on.
func checkFields(fields []string) error {
	n := len(fields)
	switch {
	case strings.Contains(fields[0], "="):
		return errors.New("names a zone: give that as timezone")
	case n == 7:
		return errors.New("has seven fields, but a year is not supported")
	case n != 5 && n != 6:
		return fmt.Errorf("has %d fields: write five (minute, hour, day, month, weekday), or six with seconds first", n)
	case n == 6 && fields[4] == "?" && fields[3] != "?", n == 6 && fields[2] == "?" && fields[4] != "?" && fields[4] != "*":
		return errors.New("seems to end in a year, but six fields start with seconds: leave the year out")
	case quartzDay.MatchString(fields[n-3]) || quartzDay.MatchString(fields[n-1]):
		return errors.New("uses L, W or #, which are not supported: run it daily, and test the day in its sql")
	case seventh.MatchString(fields[n-1]):
		return errors.New("has the weekday 7, which is Sunday to some crons and Saturday to others: write SUN or SAT")
	}
	for i, field := range fields {
		for _, match := range step.FindAllStringSubmatch(field, -1) {
			if size, err := strconv.Atoi(match[1]); err != nil || size > fieldSizes[i+6-n] {
				return fmt.Errorf("has a step of %s, which is longer than its field: use @every", match[1])
			}
		}
	}
	return nil
}

package setting

import (
	"fmt"
	"strings"
	"time"
)

// Dialect is the system whose reading of a spec is wanted. Blank is the library's.
type Dialect string

const (
	vixie  Dialect = "vixie"
	spring Dialect = "spring"
	quartz Dialect = "quartz"
)

var dialects = []Dialect{vixie, spring, quartz}

func ParseDialect(text string) (Dialect, error) {
	switch d := Dialect(strings.ToLower(strings.TrimSpace(text))); d {
	case "", vixie, spring, quartz:
		return d, nil
	}
	return "", Errorf("dialect", "must be vixie (crontab and pg_cron), spring or quartz, not %q", text)
}

// suffix follows a spec where it is stored.
func (d Dialect) suffix() string {
	if d == "" {
		return ""
	}
	return " (" + string(d) + ")"
}

func cutDialect(stored string) (spec string, d Dialect) {
	for _, d := range dialects {
		if spec, found := strings.CutSuffix(stored, d.suffix()); found {
			return spec, d
		}
	}
	return stored, ""
}

// OtherReadings warns of each system that takes the spec, and fires it on other days.
func (c Calendar) OtherReadings(from time.Time) (warnings []string) {
	if _, d := cutDialect(c.Spec); d != "" || c.times == nil {
		return nil
	}
	for _, d := range dialects {
		other, err := ParseCron(c.Spec, d)
		if err != nil {
			continue
		}
		for day := from.UTC(); day.Before(from.AddDate(2, 0, 0)); day = day.AddDate(0, 0, 1) {
			if here := c.days.has(day); c.times.Month&(1<<day.Month()) != 0 && here != other.days.has(day) {
				difference := "here it does not fire on %s, and there it does"
				if here {
					difference = "here it fires on %s, and there it does not"
				}
				warnings = append(warnings, fmt.Sprintf("%q has other days in %s: "+difference+". If it comes from there, add dialect: %[2]s.",
					c.Spec, d, day.Format("Mon 2006-01-02")))
				break
			}
		}
	}
	return warnings
}

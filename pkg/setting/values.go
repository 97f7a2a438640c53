package setting

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

var (
	jobName       = regexp.MustCompile(`^[\pL\d][\pL\d_.-]*$`)
	days          = regexp.MustCompile(`^([-+]?)(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)
	minutes       = regexp.MustCompile(`^[\d.]+m(?:$|\d)`)
	calendarUnits = regexp.MustCompile(`(?i)^([-+]?)(?:(\d{1,5})y)?(?:(\d{1,5})mo)?([\d.].*)?$`)
)

// JobName checks the name of a rule or schedule, which becomes part of its kind and its event's type.
func JobName(name string) error {
	if !jobName.MatchString(name) || utf8.RuneCountInString(name) > 63 {
		return errors.New("a name is up to 63 letters, digits, dots, - and _, and starts with a letter or digit")
	}
	return nil
}

// Duration reads a Go duration that may start with days, such as 7d or 1d12h. Blank is the fallback.
func Duration(key, text string, fallback time.Duration) (time.Duration, error) {
	compact := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if compact == "" {
		return fallback, nil
	}
	if part := days.FindStringSubmatch(compact); part != nil {
		count, _ := strconv.ParseFloat(part[2], 64) // the pattern allows only a number
		compact = part[1] + strconv.FormatFloat(24*count, 'f', -1, 64) + "h" + part[3]
	}
	d, err := time.ParseDuration(compact)
	if err != nil || strings.Contains(text, "M") { // 1M is a month to many, and a minute here
		return 0, Errorf(key, "%q is not a duration: write it in d, h, m (minutes) and s, such as 90s, 24h or 7d", text)
	}
	return d, nil
}

// CalendarDuration reads a Duration that may start with years and months, such as 6mo or -1y6mo15d. The sign is that of all its parts.
func CalendarDuration(key, text string) (months int, rest time.Duration, err error) {
	compact := strings.Join(strings.Fields(text), "")
	if part := calendarUnits.FindStringSubmatch(compact); part != nil && part[2]+part[3] != "" {
		if part[3] == "" && minutes.MatchString(part[4]) {
			return 0, 0, Errorf(key, "%q has minutes right after years: did you mean mo (months), as in 1y6mo?", text)
		}
		years, _ := strconv.Atoi(part[1] + cmp.Or(part[2], "0")) // the pattern allows only numbers
		months, _ = strconv.Atoi(part[1] + cmp.Or(part[3], "0"))
		months, compact = 12*years+months, part[1]+cmp.Or(part[4], "0")
	}
	if rest, err = Duration(key, compact, 0); err != nil {
		return 0, 0, Errorf(key, "%q is not a duration: write it in y, mo (months), d, h, m (minutes) and s, such as 90m, 7d, 6mo or 1y6mo", text)
	}
	if max(months, -months) > 12*1000 { // keeps every due time after the year 1
		return 0, 0, Errorf(key, "%q is over 1000 years", text)
	}
	return months, rest, nil
}

// Zone reads the name of a time zone. Blank is nil.
func Zone(key, text string) (loaded *time.Location, err error) {
	if name := strings.TrimSpace(text); name != "" {
		loaded, err = LoadZone(name)
	}
	return loaded, Under(err, key)
}

package setting

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/presstime/presstime/internal/zone"
)

var (
	jobName = regexp.MustCompile(`^[\pL\d][\pL\d_.-]{0,62}$`)
	days    = regexp.MustCompile(`^([-+]?)(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)
)

// JobName checks the name of a rule or schedule, which becomes part of its kind and its event's type.
func JobName(name string) error {
	if !jobName.MatchString(name) {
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

// Zone reads the name of a time zone. Blank is nil.
func Zone(key, text string) (loaded *time.Location, err error) {
	if name := strings.TrimSpace(text); name != "" {
		loaded, err = zone.Load(name)
	}
	return loaded, Under(err, key)
}

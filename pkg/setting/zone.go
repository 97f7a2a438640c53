package setting

import (
	"cmp"
	"fmt"
	"time"
	_ "time/tzdata" // The image has no zone files.
)

// cities are the zones that the IANA database links these four names to.
var cities = map[string]string{"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"}

// LoadZone returns the zone with an IANA name.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %q: use a name such as Asia/Shanghai or UTC", name)
	}
	return zone, nil
}

// UnambiguousZone returns the name to use after AT TIME ZONE. There PostgreSQL reads CET and its like as
// fixed offsets, while as the zone of a session, and in Go, they have summer time.
func UnambiguousZone(name string) string { return cmp.Or(cities[name], name) }

// StartOfDay is a date's first instant in a zone, also where the clocks skip midnight.
func StartOfDay(date time.Time, zone *time.Location) time.Time {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if start.Day() != date.Day() {
		_, start = start.ZoneBounds()
	}
	return start
}

// OccursTwice reports whether the clocks of t's zone show its time of day at another instant of that day too.
func OccursTwice(t time.Time) bool {
	_, offset := t.Zone()
	for _, near := range []time.Duration{24 * time.Hour, -24 * time.Hour} {
		_, other := t.Add(near).Zone()
		if _, actual := t.Add(time.Duration(offset-other) * time.Second).Zone(); other != offset && actual == other {
			return true
		}
	}
	return false
}

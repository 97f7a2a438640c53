package setting

import (
	"fmt"
	"strings"
	"testing"
)

func TestCalendarDurationKeepsMonthsApart(t *testing.T) {
	for text, want := range map[string]string{
		"": "0 0s", "6m": "0 6m0s", "7d": "0 168h0m0s", "6mo": "6 0s", "7Y": "84 0s", "-1mo": "-1 0s", "+1y 6mo": "18 0s",
		"1mo15d": "1 360h0m0s", "-1y1mo1d1m": "-13 -24h1m0s", "-1000y": "-12000 0s",
	} {
		if months, rest, err := CalendarDuration("after", text); err != nil || fmt.Sprint(months, rest) != want {
			t.Errorf("%q is %d %s, %v; want %s", text, months, rest, err, want)
		}
	}
	for _, text := range []string{"6M", "1y6m", "1y6m15d", "1y6M", "1.5y", "1mo1y", "15d1mo", "1mo-1d", "mo", "6months", "1y6", "-"} {
		if _, _, err := CalendarDuration("after", text); err == nil || !strings.Contains(err.Error(), "mo (months)") {
			t.Errorf("%q: got %v", text, err)
		}
	}
	if _, _, err := CalendarDuration("after", "-1000y1mo"); err == nil {
		t.Error("it takes over 1000 years")
	}
}

package main

import (
	"testing"
	"time"
)

func TestALongDurationIsReadInDaysOrAsADuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"30d": 720 * time.Hour, " 1.5d": 36 * time.Hour, "90m": 90 * time.Minute, "0": 0, "0d": 0} {
		var got longDuration
		if err := got.UnmarshalText([]byte(text)); err != nil || time.Duration(got) != want {
			t.Errorf("%q: got %s, %v", text, time.Duration(got), err)
		}
	}
	for _, text := range []string{"30", "", "d", "-1d", "1ms", "999999d", "a month", "1h2d", "3md"} {
		if new(longDuration).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

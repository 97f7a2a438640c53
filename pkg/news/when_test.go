package news

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	shanghai := must(time.LoadLocation("Asia/Shanghai"))(t)
	want := time.Date(2026, 3, 5, 1, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-03-05 09:00", "2026-03-05T09:00", "2026-03-05 09:00:00", " 2026-03-05  09:00:00.000\n", "2026/3/5 9:00", "2026.03.05 09:00",
		"2026-03-05T01:00:00Z", "2026-03-05t01:00z", "2026-03-05 01:00 UTC", "2026-03-05T09:00:00+08:00", "2026-03-05 09:00:00+08",
		"2026-03-05 09:00 +0800", "2026-03-04T21:30-03:30", "2026年3月5日 09：00", "２０２６-03-05\u00a009:00", "2026-03-05T08:59:59.999999001",
	} {
		if got, err := ParseTime("publishTime", text, shanghai); err != nil || !got.Equal(want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestDoubtfulTimesAreRefusedWithTheCause(t *testing.T) {
	newYork := must(time.LoadLocation("America/New_York"))(t)
	for text, cause := range map[string]string{
		"": "year first", "2026-03-05": "time of day", "03/05/2026 09:00": "year first", "1772672400": "year first",
		"2026-03-05 09:00 PM": "year first", "2026-03-05 09:00 CST": "year first", "2026-03-05T09:00+25:00": "year first",
		"2026-02-30 09:00": "impossible", "2026-13-01 09:00": "impossible", "2026-03-05 24:00": "impossible", "2026-03-05 09:60": "impossible",
		"0026-03-05 09:00": "1970", "2026-03-08 02:30": "America/New_York skip", "2026-03-05 09:00\x00": "NUL",
	} {
		_, err := ParseTime("publishTime", text, newYork)
		wantInvalid(t, err, "publishTime", cause)
	}
}

func TestATimeThatOccursTwiceMeansTheSecond(t *testing.T) {
	got := must(ParseTime("publishTime", "2026-11-01 01:30", must(time.LoadLocation("America/New_York"))(t)))(t)
	if text := got.Format(time.RFC3339); text != "2026-11-01T01:30:00-05:00" {
		t.Error(text)
	}
}

func TestAWallClockIsNeverReadEarly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"America/New_York", "Europe/Dublin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Chatham"} {
		zone := must(time.LoadLocation(name))(t)
		for range 500 {
			_, change := time.Date(2020+random.IntN(10), time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, zone).ZoneBounds()
			instant := change.Add(time.Duration(random.IntN(6*3600)-3*3600) * time.Second)
			wall := instant.Format(time.DateTime)
			if got, err := ParseTime("t", wall, zone); err != nil || got.Before(instant) || got.Format(time.DateTime) != wall {
				t.Fatalf("%v was read as %v, %v", instant, got, err)
			}
		}
	}
}

package election

import (
	"testing"
	"time"
)

func TestWhoWorksWithoutEtcd(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		name    string
		current Role
		other   peer
		want    Role
	}{
		{"a leader goes on", Leader, peer{"a", Standby}, Acting},
		{"a standby steps in", Standby, peer{"a", Standby}, Acting},
		{"a standby leaves any acting replica alone", Standby, peer{"z", Acting}, Standby},
		{"acting yields to a leader", Acting, peer{"z", Leader}, Standby},
		{"acting yields to a lower id", Acting, peer{"a", Acting}, Standby},
		{"acting outlasts a higher id", Acting, peer{"z", Acting}, Acting},
		{"twins do not both yield", Acting, peer{"m", Acting}, Acting},
	} {
		expired := standing{first: true, until: now}
		seen := sighting{until: now.Add(time.Second), peers: []peer{c.other}}
		if got := nextRole("m", c.current, now, expired, seen); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

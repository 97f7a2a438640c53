package election

import (
	"slices"
	"time"
)

// Role says whether a replica works, and by what right.
type Role string

const (
	// Leader holds the oldest key in etcd, or runs with no etcd.
	Leader Role = "leader"
	// Standby waits to take over. Meanwhile its poller may do jobs that the leader has missed.
	Standby Role = "standby"
	// Acting cannot reach etcd, and works because nobody else does.
	Acting Role = "acting"
)

// nextRole is the whole rule of the election.
func nextRole(id string, current Role, now time.Time, etcd standing, database sighting) Role {
	etcdKnown := now.Before(etcd.until)
	outranks := func(p peer) bool {
		return p.Role == Leader || p.Role == Acting && (current == Standby || p.ID < id)
	}
	switch {
	case !now.Before(database.until):
		return Standby
	case etcdKnown && etcd.first:
		return Leader
	case etcdKnown, slices.ContainsFunc(database.peers, outranks):
		return Standby
	default:
		return Acting
	}
}

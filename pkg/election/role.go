package election

import "time"

// Role says whether a replica works, and by what right.
type Role string

const (
	// Leader holds the oldest key in etcd or, with no etcd, the lead in the database.
	Leader Role = "leader"
	// Standby waits to take over. Meanwhile its poller may do jobs that the leader has missed.
	Standby Role = "standby"
	// Acting cannot reach its etcd, and holds the lead in the database.
	Acting Role = "acting"

	// once is a process that shows its file, and stands for nothing.
	once Role = "once"
)

// claim is how a heartbeat asks for the row in presstime.leader.
type claim string

const (
	noClaim claim = "none"
	ifFree  claim = "free" // unless another replica has it
	byEtcd  claim = "etcd" // unless a replica of this database is ahead in etcd's queue
)

type bid struct {
	claim claim
	ahead []string
}

// bid follows etcd for as long as its word holds, and then leaves it to the database.
func (s standing) bid(now time.Time) bid {
	switch {
	case !now.Before(s.until):
		return bid{claim: ifFree}
	case !s.queued:
		return bid{claim: noClaim}
	}
	return bid{byEtcd, s.ahead}
}

// role is what the database's answer makes of a replica.
func (s sighting) role(usesEtcd bool) Role {
	switch {
	case !s.Leads:
		return Standby
	case usesEtcd && s.bid.claim == ifFree:
		return Acting
	}
	return Leader
}

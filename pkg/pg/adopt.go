package pg

import "time"

// Adopt gives a pool, and those made from it, the zone and the search path of its installation. Call it before db is shared.
func (db *DB) Adopt(zone *time.Location, searchPath string) {
	db.Zone, db.searchPath = zone, searchPath
	for _, child := range db.children() {
		child.Adopt(zone, searchPath)
	}
}

// Package schema installs, upgrades, repairs, checks and removes what Presstime keeps in a database.
//
// Its own tables change by migrations, which are applied once and in order. Views, functions and triggers are
// definitions: sql/objects has today's text of each, and [Migrate] puts back any that differs.
//
// The business tables are the application's. A [Layout] says which ones a generation of the leadnews platform has.
// Migrate creates those that are missing, and adopts the others if [Plan.Inspect] finds nothing in the way.
//
// The preconditions are what has to hold in the database for a poller's work to come out right. `poller check`
// reports them, and a [Watch] follows them while a poller works. A [Fault] stops a kind only if its work could go
// wrong unseen. Under any other the kind goes on, and fails by itself if it must. Either way the fault shows, in
// the dashboard and the metrics.
package schema

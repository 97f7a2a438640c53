// Package sql embeds the SQL files that operators can also read and run by hand.
package sql

import "embed"

// Migrations holds the changes to the tables since baseline.sql, as goose files in the folder "migrations".
//
//go:embed migrations/*.sql
var Migrations embed.FS

// Schema holds the rest of what migrate installs: baseline.sql, the business tables in "tables",
// and today's views, functions and triggers in "objects".
//
//go:embed baseline.sql tables objects
var Schema embed.FS

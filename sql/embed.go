// Package sql embeds the SQL files that operators can also read and run by hand.
package sql

import "embed"

// Migrations holds the schema, as goose files in the folder "migrations".
//
//go:embed migrations/*.sql
var Migrations embed.FS

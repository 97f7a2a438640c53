package sql

import _ "embed"

// Demo is the newsroom that `make run` loads.
//
//go:embed demo.sql
var Demo string

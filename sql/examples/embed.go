// Package examples has the example rules with their tables, and demo data, for the dev stack, tests and benchmarks.
package examples

import _ "embed"

var (
	// Rules is a configuration file with three deadlines and a schedule.
	//
	//go:embed rules.yaml
	Rules string

	// Tables creates what Rules works on. It is safe to repeat.
	//
	//go:embed tables.sql
	Tables string

	// Demo adds rows that fall due over the next minutes.
	//
	//go:embed demo.sql
	Demo string
)

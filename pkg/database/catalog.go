package database

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/lib/pq"
)

//go:embed catalog.sql
var catalogSQL string

// column is a column as the database has it.
type column struct {
	Name          string `db:"name"`
	Type          string `db:"type"`
	NotNull       bool   `db:"not_null"`
	Identity      bool   `db:"identity"`
	Default       string `db:"default_value"`
	IsKey         bool   `db:"is_key"`         // a valid unique index covers exactly this column
	DeferrableKey string `db:"deferrable_key"` // the name of a deferrable one
	Sequence      string `db:"sequence"`
}

// relation is a business table as the database has it.
type relation struct {
	Table    string `db:"table_name"`
	Schema   string `db:"schema"` // quoted
	OnPath   bool   `db:"on_path"`
	Plain    bool   `db:"plain"`
	Owned    bool   `db:"owned"`
	Readable bool   `db:"readable"`
}

type table struct {
	relation
	columns []column
}

func (t *table) String() string { return t.Schema + "." + t.Table }

// column returns the column of that name, whose Type is empty if there is none.
func (t *table) column(name string) column {
	for _, c := range t.columns {
		if c.Name == name {
			return c
		}
	}
	return column{}
}

// catalog has, for each business table that exists, the one that the search path finds or else one that it misses.
type catalog map[string]*table

func readCatalog(ctx context.Context, db *DB) (catalog, error) {
	var names pq.StringArray
	for _, want := range shapes {
		names = append(names, want.name)
	}
	var rows []struct {
		relation
		column
	}
	if err := db.SelectContext(ctx, &rows, catalogSQL, names); err != nil {
		return nil, fmt.Errorf("look at the business tables: %w", err)
	}
	found := catalog{}
	for _, row := range rows {
		if found[row.Table] == nil {
			found[row.Table] = &table{relation: row.relation}
		}
		if t := found[row.Table]; t.Schema == row.Schema {
			t.columns = append(t.columns, row.column)
		}
	}
	return found, nil
}

// usable returns the table, if it is a plain one that the search path finds.
func (c catalog) usable(name string) (*table, bool) {
	t := c[name]
	return t, t != nil && t.OnPath && t.Plain
}

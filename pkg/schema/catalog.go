package schema

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

//go:embed catalog.sql
var catalogSQL string

// column is a column as the database has it.
type column struct {
	Name          string `db:"name"`
	Type          string `db:"type"`
	MaxLength     int    `db:"max_length"` // in characters; 0 is no limit
	NotNull       bool   `db:"not_null"`
	Identity      bool   `db:"identity"`
	HasDefault    bool   `db:"has_default"`
	Default       string `db:"default_value"`  // read only by an inspection
	IsKey         bool   `db:"is_key"`         // a valid unique index covers exactly this column
	DeferrableKey string `db:"deferrable_key"` // the name of a deferrable one
	Sequence      string `db:"sequence"`
}

// relation is a business table as the database has it.
type relation struct {
	Table    string         `db:"table_name"`
	Schema   string         `db:"schema"` // quoted
	OnPath   bool           `db:"on_path"`
	Plain    bool           `db:"plain"`
	Owned    bool           `db:"owned"`
	Readable bool           `db:"readable"`
	Indexes  pq.StringArray `db:"indexes"` // the valid ones
}

func (r relation) String() string { return r.Schema + "." + r.Table }

type table struct {
	relation
	columns   []column
	namesakes []relation // the plain tables of this name in other schemas
}

// column returns the column of that name, whose Type is empty if there is none.
func (t *table) column(name string) column {
	for _, c := range t.columns {
		if c.Name == name {
			return c
		}
	}
	return column{}
}

// catalog has, for each business table of any layout that exists, the one that the search path
// finds or else one that it misses.
type catalog map[string]*table

// readCatalog reads no row of a business table, and waits for no lock on one.
func readCatalog(ctx context.Context, db *sqlx.DB) (catalog, error) {
	return queryCatalog(ctx, db, false)
}

func queryCatalog(ctx context.Context, db *sqlx.DB, withDefaults bool) (catalog, error) {
	var rows []struct {
		relation
		column
	}
	if err := db.SelectContext(ctx, &rows, catalogSQL, pq.StringArray(everyTable()), withDefaults); err != nil {
		return nil, fmt.Errorf("look at the business tables: %w", err)
	}
	found := catalog{}
	for _, row := range rows {
		if found[row.Table] == nil {
			found[row.Table] = &table{relation: row.relation}
		}
		if t := found[row.Table]; t.Schema == row.Schema {
			t.columns = append(t.columns, row.column)
		} else if row.Plain {
			t.namesakes = append(t.namesakes, row.relation)
		}
	}
	return found, nil
}

// usable returns the table, if it is a plain one that the search path finds.
func (c catalog) usable(name string) (*table, bool) {
	t := c[name]
	return t, t != nil && t.OnPath && t.Plain
}

// hasRows reports whether there is any news or article, a hidden one too.
func (c catalog) hasRows(ctx context.Context, db *sqlx.DB) (found bool, err error) {
	for _, name := range []string{"wm_news", "ap_article"} {
		if t := c[name]; t != nil && !found {
			if err := db.GetContext(ctx, &found, fmt.Sprintf("SET LOCAL row_security = off; SELECT EXISTS (SELECT FROM %s)", t)); err != nil {
				return false, fmt.Errorf("look for rows in %s: %w", t, err)
			}
		}
	}
	return found, nil
}

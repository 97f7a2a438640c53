package leadnews

import (
	"context"
	"fmt"
	"strings"
	"text/template"

	"github.com/jmoiron/sqlx"

	presstimesql "github.com/presstime/presstime/sql"
)

var tableDefinitions = template.Must(template.ParseFS(presstimesql.Schema, "tables/*.sql"))

// Missing names the tables of the layout that no schema has.
func (c Catalog) Missing(layout Layout) []string {
	var names []string
	for _, want := range layout.shapes() {
		if c[want.name] == nil {
			names = append(names, want.name)
		}
	}
	return names
}

// CreateTables creates them in the first schema of the transaction's search path. Their ids start
// at a billion: above imported auto-increment ids, and far below snowflake ids.
func CreateTables(ctx context.Context, tx *sqlx.Tx, layout Layout, names []string) error {
	for _, name := range names {
		file := name + ".sql"
		if name == layout.ChannelTable {
			file = "channel.sql"
		}
		var sql strings.Builder
		if err := tableDefinitions.ExecuteTemplate(&sql, file, layout); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, sql.String()); err != nil {
			return fmt.Errorf("create the table %s: %w", name, err)
		}
	}
	return nil
}

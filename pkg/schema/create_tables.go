package schema

import (
	"context"
	"fmt"
	"strings"
	"text/template"

	"github.com/jmoiron/sqlx"

	presstimesql "github.com/presstime/presstime/sql"
)

var tableDefinitions = template.Must(template.ParseFS(presstimesql.Schema, "tables/*.sql"))

// homeSQL selects the schema in which missing tables are created. For a role named presstime,
// "$user" would otherwise put them into the schema presstime.
const homeSQL = `SELECT name FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, row_number)
                 WHERE name <> 'presstime' AND name !~ '^pg_' ORDER BY row_number LIMIT 1`

// createMissing creates the tables of the layout that no schema has, and returns their names. It changes the
// transaction's search path to find them. Their ids start at a billion: above imported auto-increment ids, and far below snowflake ids.
func (c catalog) createMissing(ctx context.Context, tx *sqlx.Tx, layout Layout) (created []string, err error) {
	if _, err := tx.ExecContext(ctx, `SELECT set_config('search_path', quote_ident(name), true) FROM (`+homeSQL+`) home`); err != nil {
		return nil, err
	}
	for _, want := range layout.shapes() {
		name := want.name
		if c[name] != nil {
			continue
		}
		file := name + ".sql"
		if name == layout.ChannelTable {
			file = "channel.sql"
		}
		var sql strings.Builder
		if err := tableDefinitions.ExecuteTemplate(&sql, file, layout); err != nil {
			return nil, err
		}
		if _, err := tx.ExecContext(ctx, sql.String()); err != nil {
			return nil, fmt.Errorf("create the table %s: %w", name, err)
		}
		created = append(created, name)
	}
	return created, nil
}

package news

import (
	"context"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// cell is a value on its way into a column.
type cell struct{ field, column, value string }

// checkFit refuses a value that a column of that name in any of the tables is too narrow for.
// Adopted tables have varchar and int columns, and PostgreSQL's own refusal does not say which.
func checkFit(ctx context.Context, tx *sqlx.Tx, cells []cell, tables ...string) error {
	var columns []struct {
		Relation, Name   string
		Characters, Bits int
	}
	if err := tx.SelectContext(ctx, &columns, `
		SELECT relation::text, name, characters, bits FROM presstime.column_limits($1::regclass[]) ORDER BY characters`, pq.StringArray(tables)); err != nil {
		return fmt.Errorf("read the widths of columns: %w", err)
	}
	for _, c := range cells {
		for _, column := range columns {
			if column.Name != c.column {
				continue
			}
			if length := utf8.RuneCountInString(c.value); column.Characters > 0 && length > column.Characters {
				return invalid(c.field, "has %d characters, and %s.%s holds %d", length, column.Relation, column.Name, column.Characters)
			}
			if _, err := strconv.ParseInt(c.value, 10, column.Bits); column.Bits > 0 && err != nil {
				return invalid(c.field, "is too large for %s.%s, a %d-bit integer", column.Relation, column.Name, column.Bits)
			}
		}
	}
	return nil
}

func newID(ctx context.Context, tx *sqlx.Tx, table string) (ID, error) {
	var id ID
	err := tx.GetContext(ctx, &id, `SELECT (presstime.new_ids($1::regclass, 1))[1]`, table)
	return id, err
}

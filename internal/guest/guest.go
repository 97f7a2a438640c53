// Package guest sends statements that have configured SQL in them, so that nothing which that SQL does
// to its session outlives the statement. sql/objects/core/sessions.sql does the work.
package guest

import (
	"context"

	"github.com/presstime/presstime/internal/timeout"
	"github.com/presstime/presstime/pkg/database"
)

// These return no rows, as a script has only one statement that does.
const (
	save    = `DO 'BEGIN PERFORM presstime.save_session(); END'; `
	restore = "\n; DO 'BEGIN PERFORM presstime.restore_session(); END'"
)

// Select is database.Select for such a statement.
func Select[R, P any](ctx context.Context, db *database.DB, limits database.Limits, script database.Script[P], params P) ([]R, error) {
	sql, err := script.Render(params)
	if err != nil {
		return nil, err
	}
	ctx, cancel := timeout.Statement(ctx, limits.Statement)
	defer cancel()
	var rows []R
	if err := db.SelectContext(ctx, &rows, save+db.Prelude(limits)+sql+restore); err != nil {
		return nil, err
	}
	return rows, nil
}

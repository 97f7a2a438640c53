package pg

import (
	"context"
)

// This file sends statements that have configured SQL in them, so that nothing which that SQL does
// to its session outlives the statement. sql/objects/core/sessions.sql does the work.

// These return no rows, as a script has only one statement that does.
const (
	saveSession    = `DO 'BEGIN PERFORM presstime.save_session(); END'; `
	restoreSession = "\n; DO 'BEGIN PERFORM presstime.restore_session(); END'"
)

// SelectAsGuest is database.Select for such a statement.
func SelectAsGuest[R, P any](ctx context.Context, db *DB, limits Limits, script Script[P], params P) ([]R, error) {
	sql, err := script.Render(params)
	if err != nil {
		return nil, err
	}
	ctx, cancel := StatementTimeout(ctx, limits.Statement)
	defer cancel()
	var rows []R
	if err := db.SelectContext(ctx, &rows, saveSession+db.Prelude(limits)+sql+restoreSession); err != nil {
		return nil, err
	}
	return rows, nil
}

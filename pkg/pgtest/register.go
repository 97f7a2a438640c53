package pgtest

import (
	"errors"
	"testing"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// Register puts a task's definition in force, whatever was before. It renames nothing.
func Register(t testing.TB, db *pg.DB, task engine.Configured) {
	t.Helper()
	d := task.Definition()
	_, err := db.ExecContext(t.Context(), `
		INSERT INTO presstime.kind (kind, digest) VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET digest = excluded.digest`, d.Kind, d.Digest)
	if err := errors.Join(err, task.Register(t.Context())); err != nil {
		t.Fatal(err)
	}
}

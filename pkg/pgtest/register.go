package pgtest

import (
	"context"
	"errors"
	"testing"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// Configured is the task of a rule, schedule or sink.
type Configured interface {
	Definition() engine.Definition
	Register(ctx context.Context) error
}

// Register puts a task's definition in force, whatever was before. It renames nothing.
func Register(t testing.TB, db *pg.DB, task Configured) {
	t.Helper()
	d := task.Definition()
	_, err := db.ExecContext(t.Context(), `
		INSERT INTO presstime.kind (kind, digest) VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET digest = excluded.digest`, d.Kind, d.Digest)
	if err := errors.Join(err, task.Register(t.Context())); err != nil {
		t.Fatal(err)
	}
}

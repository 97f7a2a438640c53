package precondition

import (
	"context"
	"slices"

	"github.com/presstime/presstime/pkg/database"
)

// Warning starts a note of `poller check` that keeps its subject from being called ok.
const Warning = "Warning: "

var hiddenScript = database.NewScript[string](`SELECT presstime.hidden_from({{quote .}})`)

// HiddenFrom warns of each table whose rows can be hidden from configured statements, which have
// been planned before. That is no fault, as their author may mean it.
func HiddenFrom(ctx context.Context, db *database.DB, statements ...string) ([]string, error) {
	var notes []string
	for _, statement := range statements {
		causes, err := database.Select[string](ctx, db, database.Limits{}, hiddenScript, statement)
		if err != nil {
			return nil, err
		}
		for _, cause := range causes {
			if !slices.Contains(notes, Warning+cause) {
				notes = append(notes, Warning+cause)
			}
		}
	}
	return notes, nil
}

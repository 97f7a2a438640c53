package precondition

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/presstime/presstime/internal/guest"
	"github.com/presstime/presstime/pkg/database"
)

// Warning starts a note of `poller check` that keeps its subject from being called ok.
const Warning = "Warning: "

var obstaclesScript = database.NewScript[string](`SELECT * FROM presstime.obstacles({{quote .}})`)

// Plan has the database plan statements, and runs none. It fails for what is sure to stop one, and
// warns of the rest: the author of a statement may mean some rows to be hidden from it.
func Plan(ctx context.Context, db *database.DB, zone *time.Location, statements ...string) (notes []string, err error) {
	for _, statement := range statements {
		obstacles, err := guest.Select[struct {
			Cause   string
			Certain bool
		}](ctx, db, database.Limits{Zone: zone}, obstaclesScript, statement)
		if err != nil {
			return notes, err
		}
		for _, o := range obstacles {
			if o.Certain {
				return notes, errors.New(o.Cause)
			}
			if !slices.Contains(notes, Warning+o.Cause) {
				notes = append(notes, Warning+o.Cause)
			}
		}
	}
	return notes, nil
}

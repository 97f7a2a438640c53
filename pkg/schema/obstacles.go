package schema

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

// Warning starts a note of `poller check` that keeps its subject from being called ok.
const Warning = "Warning: "

var obstaclesScript = pg.NewScript[string](`SELECT * FROM presstime.obstacles({{quote .}})`)

// PlanStatements has the database plan statements, and runs none. It fails for what is sure to stop one, and
// warns of the rest: the author of a statement may mean some rows to be hidden from it.
func PlanStatements(ctx context.Context, db *pg.DB, zone *time.Location, statements ...string) (notes []string, err error) {
	for _, statement := range statements {
		obstacles, err := pg.SelectAsGuest[struct {
			Cause   string
			Certain bool
		}](ctx, db, pg.Limits{Zone: zone}, obstaclesScript, statement)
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

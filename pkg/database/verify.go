package database

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/presstime/presstime/internal/dberror"
	"github.com/presstime/presstime/internal/schema"
	"github.com/presstime/presstime/internal/zone"
)

// Verify refuses a schema older than this program's, and a zone other than the stored one (empty
// accepts that). It sets db.Zone, so it must return before db is shared.
func (db *DB) Verify(ctx context.Context, zoneName string) error {
	found, err := schema.Verify(ctx, db.DB, zoneName)
	if err != nil {
		return err
	}
	if db.Zone, err = zone.Load(found.Zone); err != nil {
		return fmt.Errorf("%w: %w", dberror.ErrSetup, err)
	}
	err = db.GetContext(ctx, &db.searchPath, `SELECT CASE WHEN 'presstime' = ANY (current_schemas(false)) THEN presstime.business_path() ELSE '' END`)
	if dberror.Code(err) == "42883" {
		return fmt.Errorf("%w: %w; run `poller migrate`", dberror.ErrSetup, err)
	}
	for _, child := range db.children() {
		child.Zone, child.searchPath = db.Zone, db.searchPath
	}
	return err
}

// Await is for a program that outlasts outages. It calls try each second until that succeeds,
// fails in a way that needs an operator, or ctx ends. It tells waiting of the first
// failure, of each new answer from the server, and otherwise once a minute.
func Await(ctx context.Context, waiting func(error), try func(context.Context) error) error {
	var last error
	var told time.Time
	for {
		attempt, cancel := context.WithTimeout(ctx, 3*connectTimeout)
		err := try(attempt)
		cancel()
		switch {
		case err == nil || dberror.NeedsOperator(err):
			return err
		case ctx.Err() != nil:
			return cmp.Or(last, err)
		case dberror.Code(err) != dberror.Code(last) || time.Since(told) >= time.Minute:
			told = time.Now()
			waiting(err)
		}
		last = err
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return err
		}
	}
}

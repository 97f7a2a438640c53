package schema

import (
	"context"
	"fmt"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/setting"
)

// Verify refuses a schema older than this program's, and a zone other than the stored one (empty
// accepts that). It gives db its zone and search path, so it must return before db is shared.
func Verify(ctx context.Context, db *pg.DB, zoneName string) error {
	found, err := verifyVersion(ctx, db.DB, zoneName)
	if err != nil {
		return err
	}
	stored, err := setting.LoadZone(found.Zone)
	if err != nil {
		return fmt.Errorf("%w: %w", pg.ErrSetup, err)
	}
	var searchPath string
	err = db.GetContext(ctx, &searchPath, `SELECT CASE WHEN 'presstime' = ANY (current_schemas(false)) THEN presstime.business_path() ELSE '' END`)
	if pg.Code(err) == "42883" {
		return fmt.Errorf("%w: %w; run `poller migrate`", pg.ErrSetup, err)
	}
	db.Adopt(stored, searchPath)
	return err
}

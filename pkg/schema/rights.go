package schema

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
)

// Both read the view presstime.rights, which is the one list of who needs what.
var (
	//go:embed rights_faults.sql
	rightsFaultsSQL string
	//go:embed rights_upgrade.sql
	rightsUpgradeSQL string
)

// rightsFaults are what the server, the grants, the policies and the publications keep this role from.
func rightsFaults(ctx context.Context, db *sqlx.DB) (Faults, error) {
	var rows []struct {
		Cause, Remedy, Object string
		Stops                 bool
		Parts                 pq.StringArray
	}
	if err := db.SelectContext(ctx, &rows, rightsFaultsSQL); err != nil {
		return nil, fmt.Errorf("read the role's rights: %w", err)
	}
	var faults Faults
	for _, row := range rows {
		fault := Fault{Cause: row.Cause, Remedy: row.Remedy, Stops: row.Stops}
		if row.Parts == nil {
			fault.Parts = partsServedBy("function " + strings.TrimPrefix(row.Object, "presstime."))
		} else if !slices.Contains(row.Parts, "all") {
			for _, part := range row.Parts {
				fault.Parts = append(fault.Parts, engine.Family(part))
			}
		}
		faults = append(faults, fault)
	}
	return faults, nil
}

// grantNewRights keeps the programs working under the grants that they were given before an upgrade.
func grantNewRights(ctx context.Context, tx *sqlx.Tx, from int64) error {
	if err := execSelected(ctx, tx, rightsUpgradeSQL, from); err != nil {
		return fmt.Errorf("give the programs' roles their new rights: %w", err)
	}
	return nil
}

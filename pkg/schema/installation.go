package schema

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// Settings are what an operator chooses with `poller migrate`.
type Settings struct {
	Layout

	Zone string `db:"timezone"`
}

// Installation is what a database has of Presstime.
type Installation struct {
	Settings

	Version  int64          `db:"version"`          // of the latest migration; 0 if there is no installation
	Finished int64          `db:"finished_version"` // the version whose definitions were installed last
	Tables   pq.StringArray `db:"tables"`           // the business tables, each with its schema
}

// Newer reports whether a later release has migrated the database. Its definitions are not this program's to judge.
func (in Installation) Newer() bool { return in.Version > latestVersion() }

const installationSQL = `
	SELECT layout, channel_table, timezone, finished_version, tables,
	       (SELECT max(version_id) FROM presstime.schema_version) AS version
	FROM presstime.installation`

// Read returns the installation of a database that has been verified.
func Read(ctx context.Context, db sqlx.QueryerContext) (Installation, error) {
	var in Installation
	if err := sqlx.GetContext(ctx, db, &in, installationSQL); err != nil {
		return in, fmt.Errorf("read presstime.installation: %w", err)
	}
	return in, nil
}

// readAnyVersion is Read for a database in any state: empty, of an older release, or left by an interrupted migration.
func readAnyVersion(ctx context.Context, db *sqlx.DB) (in Installation, err error) {
	var has struct{ Versions, Installation, Timezone bool }
	const probe = `
		SELECT to_regclass('presstime.schema_version') IS NOT NULL AS versions,
		       to_regclass('presstime.installation') IS NOT NULL AS installation,
		       to_regprocedure('presstime.timezone()') IS NOT NULL AS timezone`
	if err = db.GetContext(ctx, &has, probe); err != nil || !has.Versions {
		return in, err
	}
	if err = db.GetContext(ctx, &in.Version, `SELECT coalesce(max(version_id), 0) FROM presstime.schema_version`); err != nil || in.Version == 0 {
		return in, err
	}
	// Asked again, as another migration may just have committed the version and the settings together.
	if err = db.GetContext(ctx, &has, probe); err != nil {
		return in, err
	}
	if has.Installation {
		return Read(ctx, db)
	}
	// Version 11 had only this layout, and kept its zone in a function.
	in.Layout = Layout{Name: AP, ChannelTable: "ap_channel"}
	if has.Timezone {
		err = db.GetContext(ctx, &in.Zone, `SELECT presstime.timezone()`)
	}
	return in, err
}

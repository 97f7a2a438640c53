// Package schema installs, upgrades, repairs and removes what Presstime keeps in a database.
//
// Tables change by migrations, which are applied once and in order. Views, functions and triggers
// are definitions: sql/objects has today's text of each, and Migrate puts back any that differs.
package schema

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/setting"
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

// verifyVersion refuses a schema older than this program's, and a zone other than the stored one (empty accepts that).
func verifyVersion(ctx context.Context, db *sqlx.DB, zoneName string) (Installation, error) {
	in, err := readAnyVersion(ctx, db)
	switch needed := latestVersion(); {
	case pg.Code(err) == "42501":
		return in, fmt.Errorf("%w: %w; give the role the grants in sql/grants.sql", pg.ErrSetup, err)
	case err != nil:
		return in, err
	case in.Version == 0:
		return in, fmt.Errorf("%w: it has no Presstime schema; run `poller migrate --articles`, or for only rules and schedules `poller migrate --no-articles`", pg.ErrSetup)
	case in.Version < needed:
		return in, fmt.Errorf("%w: its schema is at version %d and this program needs %d; run `poller migrate`", pg.ErrSetup, in.Version, needed)
	case in.Finished < needed:
		return in, fmt.Errorf("%w: its migration has not finished; run `poller migrate`", pg.ErrSetup)
	case zoneName != "" && setting.UnambiguousZone(zoneName) != in.Zone:
		return in, fmt.Errorf("%w: its time zone is %s, not %s; drop --timezone, or store the new zone with `poller migrate --timezone`", pg.ErrSetup, in.Zone, zoneName)
	}
	return in, nil
}

package database

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"
)

// ErrSetup marks an error that waiting does not cure: an operator has to act.
var ErrSetup = errors.New("cannot use this database")

// LoadZone returns the zone with an IANA name.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %q: use a name such as Asia/Shanghai or UTC", name)
	}
	return zone, nil
}

// Verify refuses a schema older than this program's, and a zone other than the stored one (empty
// accepts that). It sets db.Zone, so it must return before db is shared.
func (db *DB) Verify(ctx context.Context, zone string) error {
	migrations, err := newMigrations(db)
	if err != nil {
		return err
	}
	sources := migrations.ListSources()
	needed := sources[len(sources)-1].Version

	var found struct {
		Version int64
		Zone    string
		Path    string
	}
	err = db.GetContext(ctx, &found, `
		SELECT coalesce(max(version_id), 0) AS version, presstime.timezone() AS zone,
		       CASE WHEN 'presstime' = ANY (current_schemas(false)) THEN presstime.business_path() ELSE '' END AS path
		FROM presstime.schema_version`)
	switch code := Code(err); {
	case code == "42P01", code == "3F000":
		return fmt.Errorf("%w: it has no Presstime schema; run `poller migrate`", ErrSetup)
	case code == "42501":
		return fmt.Errorf("%w: %w; give the role the grants in docs/operations.md", ErrSetup, err)
	case code == "28P01", code == "28000", code == "3D000", errors.Is(err, pq.ErrSSLNotSupported):
		return fmt.Errorf("%w: %w", ErrSetup, err)
	case err != nil:
		return err
	case found.Version < needed:
		return fmt.Errorf("%w: its schema is at version %d and this program needs %d; run `poller migrate`", ErrSetup, found.Version, needed)
	case zone != "" && zone != found.Zone:
		return fmt.Errorf("%w: its time zone is %s, not %s; drop --timezone, or store the new zone with `poller migrate --timezone`", ErrSetup, found.Zone, zone)
	}
	if db.Zone, err = LoadZone(found.Zone); err != nil {
		return fmt.Errorf("%w: %w", ErrSetup, err)
	}
	db.searchPath = found.Path
	return nil
}

// Await is Verify for a program that outlasts outages: it tells waiting of each new cause, and
// tries again each second until the database answers or ctx ends.
func (db *DB) Await(ctx context.Context, zone string, waiting func(error)) error {
	var told string
	for {
		attempt, cancel := context.WithTimeout(ctx, 2*connectTimeout)
		err := db.Verify(attempt, zone)
		cancel()
		if err == nil || errors.Is(err, ErrSetup) {
			return err
		}
		if ctx.Err() == nil && err.Error() != told {
			told = err.Error()
			waiting(err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return err
		}
	}
}

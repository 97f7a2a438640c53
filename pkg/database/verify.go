package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"
)

// errSetup marks an error that waiting does not cure: an operator has to act.
var errSetup = errors.New("cannot use this database")

// LoadZone returns the zone with an IANA name.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %q: use a name such as Asia/Shanghai or UTC", name)
	}
	if slices.Contains([]string{"CET", "EET", "MET", "WET"}, strings.ToUpper(name)) {
		return nil, fmt.Errorf("PostgreSQL reads %s as a fixed offset, with no summer time: use a city, such as Europe/Berlin", name)
	}
	return zone, nil
}

// Verify refuses a schema older than this program's, and a zone other than the stored one (empty
// accepts that). It sets db.Zone, so it must return before db is shared.
func (db *DB) Verify(ctx context.Context, zone string) error {
	migrations, err := newMigrations(db, nil)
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
		return fmt.Errorf("%w: it has no Presstime schema; run `poller migrate`", errSetup)
	case code == "42501":
		return fmt.Errorf("%w: %w; give the role the grants in docs/operations.md", errSetup, err)
	case err != nil:
		return err
	case found.Version < needed:
		return fmt.Errorf("%w: its schema is at version %d and this program needs %d; run `poller migrate`", errSetup, found.Version, needed)
	case zone != "" && zone != found.Zone:
		return fmt.Errorf("%w: its time zone is %s, not %s; drop --timezone, or store the new zone with `poller migrate --timezone`", errSetup, found.Zone, zone)
	}
	if db.Zone, err = LoadZone(found.Zone); err != nil {
		return fmt.Errorf("%w: %w", errSetup, err)
	}
	db.searchPath = found.Path
	return nil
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
		case err == nil || needsOperator(err):
			return err
		case ctx.Err() != nil:
			return cmp.Or(last, err)
		case Code(err) != Code(last) || time.Since(told) >= time.Minute:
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

// needsOperator is true of a wrong schema, login (28), database name (3D) or grant (42).
func needsOperator(err error) bool {
	code := Code(err)
	return errors.Is(err, errSetup) || errors.Is(err, pq.ErrSSLNotSupported) ||
		strings.HasPrefix(code, "28") || strings.HasPrefix(code, "3D") || strings.HasPrefix(code, "42")
}

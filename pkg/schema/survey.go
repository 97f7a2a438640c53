package schema

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

//go:embed survey.sql
var surveySQL string

const public = "public"

// state is a definition as the database has it, and as migrate recorded it.
type state struct {
	Name     string         `db:"name"`
	Present  bool           `db:"present"`
	Stamp    string         `db:"stamp"`
	Digest   string         `db:"digest"`
	Owner    string         `db:"owner"`
	Grantees pq.StringArray `db:"grantees"`

	SearchPath searchPath `db:"search_path"` // of a function

	Recorded         bool           `db:"recorded"`
	RecordedSource   string         `db:"recorded_source"`
	RecordedDigest   string         `db:"recorded_digest"`
	RecordedStamp    string         `db:"recorded_stamp"`
	RecordedOwner    string         `db:"recorded_owner"`
	RecordedGrantees pq.StringArray `db:"recorded_grantees"`
	OtherServer      bool           `db:"other_server"` // so the two digests cannot be compared
}

// changed reports whether someone has replaced or disabled it since migrate.
func (s state) changed() bool { return s.Recorded && !s.OtherServer && s.Digest != s.RecordedDigest }

// opened reports whether PUBLIC has been given it since migrate.
func (s state) opened() bool {
	return s.Recorded && slices.Contains(s.Grantees, public) && !slices.Contains(s.RecordedGrantees, public)
}

// notableGrantees are those that presstime.remember_grants would note.
func (s state) notableGrantees() []string {
	if strings.HasPrefix(s.Name, "function ") && s.opened() {
		return withoutPublic(s.Grantees)
	}
	return s.Grantees
}

func withoutPublic(roles []string) []string {
	return slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return role == public })
}

// readStates leaves settings behind for the rest of its transaction. It also looks for the
// definitions of version 11, as some of them are no longer wanted.
func readStates(ctx context.Context, db sqlx.QueryerContext) (map[string]state, error) {
	names := pq.QuoteLiteral("{" + strings.Join(slices.Concat(everyDefinition(), version11Definitions), ",") + "}")
	var rows []state
	if err := sqlx.SelectContext(ctx, db, &rows, strings.Replace(surveySQL, "{{names}}", names, 1)); err != nil {
		return nil, fmt.Errorf("read the views, functions and triggers: %w", err)
	}
	states := map[string]state{}
	for _, s := range rows {
		states[s.Name] = s
	}
	return states, nil
}

// damage is a definition that is not as migrate would leave it.
type damage struct {
	Cause string
	Parts []engine.Family // that it serves; nil is all
	Vital bool            // their work could go wrong unseen
}

// survey is the definitions of an installation, held against this program's.
type survey struct {
	Damage        []damage
	GrantsChanged bool // since rememberGrants, and all is sound, so they are worth noting
	OtherServer   bool // PostgreSQL has been upgraded since migrate, so a changed definition cannot be told

	states map[string]state
}

// takeSurvey changes nothing. A later release's definitions are held only against its own record of them.
func takeSurvey(ctx context.Context, db *sqlx.DB, in Installation, tables catalog) (survey, error) {
	var found survey
	states, err := readStates(ctx, db)
	if err != nil {
		return found, err
	}
	found.states = maps.Clone(states)
	judge := func(d definition, s state) {
		if cause, vital := d.judge(s, in.Newer()); cause != "" {
			found.Damage = append(found.Damage, damage{describe(d.name) + " " + cause, d.parts, vital})
		}
		found.OtherServer = found.OtherServer || s.OtherServer
		found.GrantsChanged = found.GrantsChanged || s.Present && (s.Owner != s.RecordedOwner || !slices.Equal(s.notableGrantees(), s.RecordedGrantees))
	}
	for _, d := range definitions(in.Settings, tables) {
		judge(d, states[d.name])
		delete(states, d.name)
	}
	for _, name := range slices.Sorted(maps.Keys(states)) {
		if in.Newer() {
			judge(definition{name: name}, states[name])
		} else {
			found.Damage = append(found.Damage, damage{Cause: describe(name) + " is left over from other settings or an earlier version"})
		}
	}
	found.GrantsChanged = found.GrantsChanged && len(found.Damage) == 0
	return found, nil
}

// refreshRecord brings the record of a sound schema up to date, as far as the role is allowed to.
func (found survey) refreshRecord(ctx context.Context, db *sqlx.DB) error {
	if found.GrantsChanged {
		if err := rememberGrants(ctx, db); err != nil {
			return err
		}
	}
	err := restamp(ctx, db, found.states)
	if code := pg.Code(err); code == "42501" || code == "25006" {
		return nil
	}
	return err
}

// restamp notes the catalog rows of sound definitions that have new ones, as after a restore. That saves printing them at each survey.
func restamp(ctx context.Context, db sqlx.ExecerContext, states map[string]state) error {
	var names, stamps, digests pq.StringArray
	for _, s := range states {
		if s.Recorded && s.Digest == s.RecordedDigest && s.Stamp != s.RecordedStamp {
			names, stamps, digests = append(names, s.Name), append(stamps, s.Stamp), append(digests, s.Digest)
		}
	}
	if len(names) == 0 {
		return nil
	}
	if _, err := db.ExecContext(ctx, `
		UPDATE presstime.definition d SET catalog_stamp = s.stamp FROM unnest($1::text[], $2::text[], $3::text[]) AS s (name, stamp, digest)
		WHERE d.name = s.name AND d.catalog_digest = s.digest`, names, stamps, digests); err != nil {
		return fmt.Errorf("record the definitions: %w", err)
	}
	return nil
}

// judge says what is wrong with a definition, if anything.
func (d definition) judge(s state, newer bool) (cause string, vital bool) {
	switch {
	case newer && !s.Recorded:
		return "", false
	case !s.Present:
		return "is missing", d.vital
	case s.changed() && d.is("trigger"):
		return "has been disabled or changed", d.vital
	case s.changed():
		return "has been changed", d.vital
	case !newer && s.RecordedSource != d.digest():
		return "is not what this version installs", d.vital
	case len(d.tables.missedBy(s.SearchPath)) > 0:
		return "has a search path that does not lead to " + strings.Join(d.tables.missedBy(s.SearchPath), " or "), d.vital
	case d.private() && s.opened():
		return "may be called by every role", false
	}
	return "", false
}

// describe turns "view jobs" into "the view presstime.jobs".
func describe(name string) string {
	objectType, bare, _ := strings.Cut(name, " ")
	if objectType != "trigger" {
		bare = "presstime." + bare
	}
	return "the " + objectType + " " + bare
}

// rememberGrants notes who may use each view and function, if the role is allowed to.
func rememberGrants(ctx context.Context, db *sqlx.DB) error {
	return callIfAllowed(ctx, db, "presstime.remember_grants()")
}

// callIfAllowed does nothing if the function is missing, is not the role's to call, or could not write.
func callIfAllowed(ctx context.Context, db *sqlx.DB, call string) error {
	if _, err := db.ExecContext(ctx, fmt.Sprintf(`DO $$ BEGIN
		IF has_function_privilege(to_regprocedure('%s'), 'EXECUTE') AND NOT current_setting('transaction_read_only')::boolean THEN
		  PERFORM %[1]s;
		END IF;
	END $$`, call)); err != nil {
		return fmt.Errorf("call %s: %w", call, err)
	}
	return nil
}

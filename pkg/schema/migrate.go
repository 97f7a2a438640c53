package schema

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/pg"
)

//go:embed bookkeeping.sql
var bookkeepingSQL string

// createSchemaSQL is safe to run many times, and at once. It reads the catalog and not
// to_regnamespace, as the session's cache can be older than the lock.
const createSchemaSQL = `
	SELECT pg_advisory_xact_lock(hashtext('presstime.bootstrap'));
	DO $$ BEGIN
	  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'presstime') THEN
	    CREATE SCHEMA presstime;
	    COMMENT ON SCHEMA presstime IS 'Presstime''s job state. Start with the views dashboard, jobs, history and pollers.';
	  END IF;
	END $$`

// Outcome is what Migrate has to tell the operator.
type Outcome struct {
	Plan

	Restored []string // definitions that were missing or had been changed
	Warnings []string

	takenBack []inheritedGrant
}

// Migrate creates, upgrades or repairs the schema. It changes nothing if it cannot adopt the
// business tables, and never a row of one. Any number of calls may run at once, beside working
// pollers. It tells log of each step that can take long.
func Migrate(ctx context.Context, db *sqlx.DB, request Request, log *slog.Logger) (out Outcome, err error) {
	if out.Plan, err = NewPlan(ctx, db, request); err != nil {
		return out, err
	}
	out.Warnings = out.Plan.Warnings()
	if out.Stored.Newer() {
		return out, out.leaveAlone(ctx, db)
	}
	if err := pg.Refuse(out.Tables.shadowed(out.Stored.Tables)); err != nil {
		return out, err
	}
	// Every pod migrates as it starts. With nothing to do, that takes no lock, and no row can stop it.
	if found, ok := out.upToDate(ctx, db); ok {
		err = found.refreshRecord(ctx, db)
	} else {
		err = out.upgrade(ctx, db, request, log)
	}
	if err != nil {
		return out, err
	}
	if err := callIfAllowed(ctx, db, "presstime.notice_restore()"); err != nil {
		return out, err
	}
	if err := out.hideDisabled(ctx, db); err != nil {
		return out, err
	}
	return out, out.Tables.catchUpSequences(ctx, db, out.Layout, log)
}

// leaveAlone is all that this program does with the schema of a later release.
func (out *Outcome) leaveAlone(ctx context.Context, db *sqlx.DB) error {
	if out.Target != out.Stored.Settings {
		return fmt.Errorf("%w: its schema is at version %d, newer than this program's; change its settings with the newer `poller migrate`", pg.ErrSetup, out.Stored.Version)
	}
	found, err := takeSurvey(ctx, db, out.Stored, out.Tables)
	for _, d := range found.Damage {
		out.Warnings = append(out.Warnings, d.Cause+"; only the newer `poller migrate` restores it.")
	}
	return err
}

// upToDate leaves it to upgrade to meet any error again, and to report it.
func (p Plan) upToDate(ctx context.Context, db *sqlx.DB) (survey, bool) {
	if p.Stored.Finished != latestVersion() || p.Stored.Settings != p.Target || !p.Tables.ready(p.Layout) ||
		!slices.Equal(p.Stored.Tables, p.Tables.qualified(p.Layout)) {
		return survey{}, false
	}
	found, err := takeSurvey(ctx, db, p.Stored, p.Tables)
	return found, err == nil && len(found.Damage) == 0 && !found.OtherServer
}

func (out *Outcome) upgrade(ctx context.Context, db *sqlx.DB, request Request, log *slog.Logger) error {
	if err := out.Stored.refuseOldPollers(ctx, db); err != nil {
		return err
	}
	_, problems, err := out.Inspect(ctx, db)
	if err != nil {
		return err
	}
	// An installation that is at work must be able to upgrade, so its problems stop only the step that they break.
	if len(problems) > 0 && !out.Adopted {
		return pg.Refuse(problems)
	}
	if _, err := db.ExecContext(ctx, createSchemaSQL); err != nil {
		return fmt.Errorf("create the schema presstime: %w", err)
	}
	err = withLease(ctx, db, func() error {
		plan, err := NewPlan(ctx, db, request) // another run may have gone first
		if err != nil || plan.Stored.Newer() {
			return err
		}
		err = retryLocked(ctx, log, func() error { return out.apply(ctx, db, &plan, log) })
		out.Tables = plan.Tables // with those that it has created
		return err
	})
	switch {
	case err != nil && len(problems) > 0:
		return fmt.Errorf("migrate: %w. This SQL mends what may be the cause:\n\n%s", err, pg.MendScript(problems))
	case err != nil:
		return fmt.Errorf("migrate: %w", err)
	case len(problems) > 0:
		out.Warnings = append(out.Warnings, "`poller check` fails until this is mended:\n"+pg.MendScript(problems))
	}
	if len(out.takenBack) > 0 { // the definitions were recorded with those grants
		if err := rememberGrants(ctx, db); err != nil {
			return err
		}
	}
	if err := out.catchUpSinks(ctx, db); err != nil {
		return err
	}
	if out.Target.HasArticles() {
		if _, err := db.ExecContext(ctx, `SELECT presstime.note_reviews()`); err != nil {
			return fmt.Errorf("note the news that is in review: %w", err)
		}
	}
	if len(out.Restored) > 0 && out.Stored.Finished == 0 {
		out.Warnings = append(out.Warnings, "What was dropped before this upgrade has lost its grants. Run sql/grants.sql again, and any grants of your own.")
	}
	inherited, err := InheritedGrants(ctx, db)
	out.Warnings = append(out.Warnings, inherited...)
	return err
}

// apply can be repeated from wherever it failed.
func (out *Outcome) apply(ctx context.Context, db *sqlx.DB, plan *Plan, log *slog.Logger) error {
	migrations, err := newMigrations(db)
	if err != nil {
		return err
	}
	version, err := migrations.GetDBVersion(ctx) // which creates the table of versions
	if err != nil {
		return err
	}
	if err := out.runStep(ctx, db, version == 0, func(tx *sqlx.Tx) ([]string, error) { return plan.begin(ctx, tx, version) }); err != nil {
		return err
	}
	plan.Adopted = true
	if _, err := migrations.Up(ctx); err != nil {
		return err
	}
	// Each migration has committed by itself, and the indexes may take long.
	if err := out.runStep(ctx, db, false, func(*sqlx.Tx) ([]string, error) { return nil, nil }); err != nil {
		return err
	}
	if plan.Tables, err = readCatalog(ctx, db); err != nil {
		return err
	}
	if err := plan.Tables.buildIndexes(ctx, db, plan.Layout, log); err != nil {
		return err
	}
	if err := out.runStep(ctx, db, false, func(tx *sqlx.Tx) (_ []string, err error) {
		if out.Restored, err = plan.define(ctx, tx); err != nil {
			return nil, err
		}
		if err := grantNewRights(ctx, tx, plan.Stored.Finished); err != nil {
			return nil, err
		}
		return nil, plan.finish(ctx, tx)
	}); err != nil || plan.Target.HasArticles() || !plan.Stored.HasArticles() {
		return err
	}
	return dropAddedIndexes(ctx, db)
}

// begin makes the tables that no migration does, and returns the business tables among them. A new installation gets its settings with them.
func (p Plan) begin(ctx context.Context, tx *sqlx.Tx, version int64) (created []string, err error) {
	script := bookkeepingSQL
	if version == 0 {
		script += baselineSQL() + fmt.Sprintf(
			"INSERT INTO presstime.schema_version (version_id, is_applied) SELECT generate_series(1, %d), true;", baselineVersion)
	}
	if _, err := tx.ExecContext(ctx, script); err != nil {
		return nil, fmt.Errorf("create Presstime's tables: %w", err)
	}
	if !p.Adopted {
		if created, err = p.Tables.createMissing(ctx, tx, p.Layout); err != nil {
			return nil, err
		}
	}
	settings := p.Target
	if p.Stored.Version > 0 { // it works on as it is until finish, which may never come
		settings = Settings{p.Stored.Layout, cmp.Or(p.Stored.Zone, p.Target.Zone)}
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO presstime.installation (layout, channel_table, timezone) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		settings.Name, settings.ChannelTable, settings.Zone)
	return created, err
}

// finish stores the settings, gives the dashboard its built-in kinds or takes them away, and lets programs start.
func (p Plan) finish(ctx context.Context, tx *sqlx.Tx) error {
	kinds := `DELETE FROM presstime.kind WHERE kind IN ('publish', 'takedown', 'release');
	          DELETE FROM presstime.failure WHERE kind IN ('publish', 'takedown', 'release');
	          DELETE FROM presstime.takedown; DELETE FROM presstime.release; DELETE FROM presstime.in_review;
	          DELETE FROM presstime.correction; DELETE FROM presstime.revision; DELETE FROM presstime.preview_link;`
	if p.Target.HasArticles() {
		kinds = `INSERT INTO presstime.kind (kind, digest) VALUES ('publish', ''), ('takedown', ''), ('release', '') ON CONFLICT DO NOTHING;`
	}
	if _, err := tx.ExecContext(ctx, kinds); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `UPDATE presstime.installation SET (layout, channel_table, timezone, tables, finished_version) = ($1, $2, $3, $4, $5)`,
		p.Target.Name, p.Target.ChannelTable, p.Target.Zone, p.Tables.qualified(p.Layout), latestVersion())
	return err
}

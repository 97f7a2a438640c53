package schema

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

//go:embed regrant.sql
var regrantSQL string

// definer brings the definitions up to date, in one transaction.
type definer struct {
	tx     *sqlx.Tx
	before map[string]state // when it began
	now    map[string]state // after the latest drop

	// The installation's owner gets what is new in it. While articles are added it only gets to use that, as
	// the role that adds them may be the only one with rights on their tables.
	owner        string
	addsArticles bool
}

// define returns the definitions that had been dropped or changed since the last migration.
func (p Plan) define(ctx context.Context, tx *sqlx.Tx) (restored []string, err error) {
	in := &definer{tx: tx, addsArticles: p.Target.HasArticles() && !p.Stored.HasArticles()}
	if err := in.refresh(ctx); err != nil {
		return nil, err
	}
	in.before = maps.Clone(in.now)
	if err := tx.GetContext(ctx, &in.owner, `SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'presstime.definition'::regclass`); err != nil {
		return nil, err
	}

	var installed []definition
	unwanted := maps.Clone(in.now)
	pathSet := false
	fromVersion11 := p.Stored.Finished == 0 && len(in.before) > 0
	for _, d := range definitions(p.Target, p.Tables) {
		delete(unwanted, d.name)
		was := in.before[d.name]
		if cause, _ := d.judge(in.now[d.name], false); cause == "" && !was.OtherServer {
			continue
		}
		if d.ofArticles() && !pathSet { // functions keep the path that they were created under
			if _, err := tx.ExecContext(ctx, `SELECT set_config('search_path', presstime.business_path() || ', pg_temp', true)`); err != nil {
				return nil, err
			}
			pathSet = true
		}
		if err := in.install(ctx, d); err != nil {
			return nil, fmt.Errorf("create %s: %w", describe(d.name), err)
		}
		installed = append(installed, d)
		had := was.Recorded || fromVersion11 && slices.Contains(version11Definitions, d.name)
		if had && (!was.Present || was.changed() || d.private() && was.opened()) {
			restored = append(restored, describe(d.name))
		}
	}
	for name := range unwanted {
		if err := in.drop(ctx, name); err != nil {
			return nil, fmt.Errorf("drop %s: %w", describe(name), err)
		}
	}
	if err := in.grant(ctx, installed); err != nil {
		return nil, fmt.Errorf("restore the owners and grants of the views and functions: %w", err)
	}
	return restored, in.record(ctx, installed, slices.Collect(maps.Keys(unwanted)))
}

// refresh reads the states, and undoes the settings that it takes to do so.
func (in *definer) refresh(ctx context.Context) (err error) {
	if _, err = in.tx.ExecContext(ctx, "SAVEPOINT reading"); err != nil {
		return err
	}
	if in.now, err = readStates(ctx, in.tx); err != nil {
		return err
	}
	_, err = in.tx.ExecContext(ctx, "ROLLBACK TO reading; RELEASE reading")
	return err
}

// install replaces a definition in place where it can, which keeps whatever depends on it.
func (in *definer) install(ctx context.Context, d definition) error {
	if d.is("trigger") && in.now[d.name].Present { // it may be on a table that was renamed, and a constraint trigger cannot be replaced
		if err := in.drop(ctx, d.name); err != nil {
			return err
		}
	}
	_, err := in.tx.ExecContext(ctx, "SAVEPOINT replacing;\n"+d.sql+"\nRELEASE replacing")
	const otherColumns, otherSignature, extraOverload = "42P16", "42P13", "42725"
	if code := pg.Code(err); code == otherColumns || code == otherSignature || code == extraOverload {
		if _, err = in.tx.ExecContext(ctx, "ROLLBACK TO replacing; RELEASE replacing"); err != nil {
			return err
		}
		if err = in.drop(ctx, d.name); err != nil {
			return err
		}
		_, err = in.tx.ExecContext(ctx, d.sql)
	}
	return err
}

// drop takes along the definitions that depend on this one, which come later and so are created
// again. It refuses to take along anything of the application's.
func (in *definer) drop(ctx context.Context, name string) error {
	recorded := slices.Collect(maps.Keys(in.before))
	before, err := foreignDependents(ctx, in.tx, recorded...)
	if err != nil {
		return err
	}
	objectType, bare, _ := strings.Cut(name, " ")
	if err := execSelected(ctx, in.tx, `
		SELECT format('DROP %s IF EXISTS presstime.%I CASCADE', $1::text, $2::text) WHERE $1 IN ('view', 'index')
		UNION ALL
		SELECT format('DROP FUNCTION IF EXISTS %s CASCADE', oid::regprocedure) FROM pg_proc
		WHERE $1 = 'function' AND proname = $2 AND pronamespace = 'presstime'::regnamespace
		UNION ALL
		SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
		WHERE $1 = 'trigger' AND tgname = $2 AND pronamespace = 'presstime'::regnamespace`, objectType, bare); err != nil {
		return err
	}
	after, err := foreignDependents(ctx, in.tx, recorded...)
	if err != nil {
		return err
	}
	if lost := slices.DeleteFunc(before, func(s string) bool { return slices.Contains(after, s) }); len(lost) > 0 {
		return fmt.Errorf("%w: it has to be dropped, and would take along %s; drop that yourself first", pg.ErrSetup, strings.Join(lost, ", "))
	}
	return in.refresh(ctx)
}

// grantees returns who is to have a definition: those who have it, or had it before it was dropped or changed.
func (d definition) grantees(was state) []string {
	switch {
	case !was.Recorded && was.Present:
		return was.Grantees
	case !was.Recorded && d.is("function") && !d.private():
		return []string{public} // also where the default privileges say otherwise
	}
	roles := slices.Clone(was.Grantees)
	if d.private() && was.opened() {
		roles = withoutPublic(roles)
	}
	if !was.Present || was.changed() {
		roles = append(roles, was.RecordedGrantees...)
	}
	return roles
}

// grant gives definitions the owner and the grants that they had, whoever repairs them.
func (in *definer) grant(ctx context.Context, installed []definition) error {
	type wanted struct {
		Name     string   `json:"name"`
		Owner    string   `json:"owner"`
		Grantees []string `json:"grantees"`
		Existed  bool     `json:"existed"`
	}
	all := make([]wanted, len(installed))
	for i, d := range installed {
		was := in.before[d.name]
		all[i] = wanted{d.name, was.Owner, append([]string{}, d.grantees(was)...), was.Recorded || was.Present}
		switch {
		case !all[i].Existed && in.addsArticles:
			all[i].Grantees = append(all[i].Grantees, in.owner)
		case !was.Present || was.changed():
			all[i].Owner = cmp.Or(was.RecordedOwner, in.owner)
		}
	}
	encoded, err := json.Marshal(all)
	if err != nil {
		return err
	}
	return execSelected(ctx, in.tx, regrantSQL, string(encoded))
}

// execSelected runs the statements that a query returns.
func execSelected(ctx context.Context, tx *sqlx.Tx, query string, args ...any) error {
	var statements []string
	if err := tx.SelectContext(ctx, &statements, query, args...); err != nil || len(statements) == 0 {
		return err
	}
	_, err := tx.ExecContext(ctx, strings.Join(statements, ";"))
	return err
}

// record takes few statements, as the triggers' locks are held meanwhile.
func (in *definer) record(ctx context.Context, installed []definition, dropped pq.StringArray) error {
	for _, d := range installed { // or an old stamp would stand in for printing it
		dropped = append(dropped, d.name)
	}
	if _, err := in.tx.ExecContext(ctx, `DELETE FROM presstime.definition WHERE name = ANY ($1)`, dropped); err != nil {
		return err
	}
	if err := in.refresh(ctx); err != nil {
		return err
	}
	if err := restamp(ctx, in.tx, in.now); err != nil {
		return err
	}
	type row struct {
		State  state
		Source string
	}
	rows := make([]row, len(installed))
	for i, d := range installed {
		rows[i] = row{in.now[d.name], d.digest()}
	}
	encoded, err := json.Marshal(rows)
	if err != nil {
		return err
	}
	if _, err := in.tx.ExecContext(ctx, `
		INSERT INTO presstime.definition (name, source_digest, catalog_digest, catalog_stamp, server_version, owner, grantees)
		SELECT "Name", "Source", "Digest", "Stamp", current_setting('server_version_num')::integer / 10000, "Owner", "Grantees"
		FROM json_to_recordset($1::json) AS r ("State" json, "Source" text),
		     json_to_record("State") AS s ("Name" text, "Digest" text, "Stamp" text, "Owner" text, "Grantees" text[])`, string(encoded)); err != nil {
		return fmt.Errorf("record the definitions: %w", err)
	}
	_, err = in.tx.ExecContext(ctx, `SELECT presstime.remember_grants()`)
	return err
}

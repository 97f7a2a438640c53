package engine_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

const inForce = `SELECT string_agg(kind || ' ' || digest, ', ') FROM presstime.kind WHERE kind LIKE 'deliver:%'`

// definedTask has only what a registry asks of a task.
type definedTask struct {
	engine.Configured
	definition engine.Definition
}

func (d definedTask) Info() engine.Info             { return engine.Info{Kind: d.definition.Kind} }
func (d definedTask) Definition() engine.Definition { return d.definition }

// readFile returns the registry of a process that has just read a file with one kind.
func readFile(db *pg.DB, process string, kind engine.Kind, digest string) *engine.Registry {
	task := definedTask{definition: engine.Definition{Kind: kind, Digest: digest, Settings: engine.Settings{}}}
	return engine.NewRegistry(db, slog.New(slog.DiscardHandler), engine.Identity{Process: process, Election: "e"}, []engine.Task{task}, time.Now())
}

func reconcile(t *testing.T, r *engine.Registry) {
	t.Helper()
	if out, err := r.Reconcile(t.Context()); err != nil || out.Trouble != nil {
		t.Fatal(err, out.Trouble)
	}
}

func lead(t *testing.T, db *pg.DB, r *engine.Registry) {
	t.Helper()
	pgtest.Exec(t, db, `INSERT INTO presstime.leader VALUES ($2, $1, now(), now()) ON CONFLICT (election) DO UPDATE SET process = $1`, r.Process, r.Election)
	reconcile(t, r)
}

func TestALeaderThatLosesTheLeadDuringARenameDoesNotFinishIt(t *testing.T) {
	for name, when := range map[string]string{
		"between its commits": "OLD.removed_at IS NULL AND NEW.removed_at IS NOT NULL",
		"within the second":   "OLD.kind <> NEW.kind",
	} {
		t.Run(name, func(t *testing.T) {
			db, _ := pgtest.NewWithoutArticles(t)
			lead(t, db, readFile(db, "a", "deliver:old", "1"))
			pgtest.Exec(t, db, `
				CREATE FUNCTION depose() RETURNS trigger LANGUAGE plpgsql
				  AS 'BEGIN UPDATE presstime.leader SET process = ''other'' WHERE process = ''a''; RETURN NULL; END';
				CREATE TRIGGER depose AFTER UPDATE ON presstime.kind FOR EACH ROW WHEN (`+when+`) EXECUTE FUNCTION depose()`)
			out, err := readFile(db, "a", "deliver:new", "1").Reconcile(t.Context())
			if err != nil || out.Trouble == nil || !strings.Contains(out.Trouble.Error(), "lost the lead") {
				t.Errorf("got %v and %v", err, out.Trouble)
			}
			pgtest.Want(t, db, "deliver:old 1", inForce)

			lead(t, db, readFile(db, "b", "deliver:new", "1"))
			pgtest.Want(t, db, "deliver:new 1", inForce)
		})
	}
}

func TestWhetherAFileIsStaleDoesNotDependOnTheClock(t *testing.T) {
	for name, c := range map[string]struct{ afterwards, want string }{
		"replaced while the clock was behind": {`UPDATE presstime.replaced SET at = at - interval '2 hours'`, "deliver:s 3"},
		"replaced while the clock was ahead":  {`UPDATE presstime.replaced SET at = at + interval '2 hours'`, "deliver:s 3"},
		"restored to before it was read":      {`UPDATE presstime.replaced SET at = at - interval '2 hours', times = 1`, "deliver:s 1"},
	} {
		t.Run(name, func(t *testing.T) {
			db, _ := pgtest.NewWithoutArticles(t)
			for _, digest := range []string{"1", "2", "1", "2"} {
				lead(t, db, readFile(db, "a", "deliver:s", digest))
			}
			pgtest.Exec(t, db, `UPDATE presstime.replaced SET at = at - interval '1 minute'`)
			rolledBack := readFile(db, "b", "deliver:s", "1")
			reconcile(t, rolledBack)
			lead(t, db, readFile(db, "a", "deliver:s", "1"))
			lead(t, db, readFile(db, "a", "deliver:s", "3"))
			pgtest.Exec(t, db, c.afterwards)
			reloaded := readFile(db, "b", "deliver:s", "1") // as for a new secret
			reloaded.CarryOn(rolledBack, false)
			lead(t, db, reloaded)
			pgtest.Want(t, db, c.want, inForce)
		})
	}
}

func TestOnlyAnEditGivesBackAKindThatWasLeftToOthers(t *testing.T) {
	for name, election := range map[string]string{"a change was missed": "e", "another election had it first": "second"} {
		t.Run(name, func(t *testing.T) {
			db, _ := pgtest.NewWithoutArticles(t)
			read := func(digest string) *engine.Registry {
				r := readFile(db, "b", "deliver:s", digest)
				r.Election = election
				return r
			}
			behind := read("1")
			lead(t, db, readFile(db, "a", "deliver:s", "1"))
			lead(t, db, readFile(db, "a", "deliver:s", "2"))
			pgtest.Exec(t, db, `INSERT INTO presstime.heartbeat (process, id, election, role, version, last_seen, kinds, digests)
			                    VALUES ('a', 'a', 'e', 'leader', 'dev', now(), '{}', '{}')`)
			reconcile(t, behind)
			pgtest.Exec(t, db, `DELETE FROM presstime.heartbeat`)

			withTemplate, edited := read("1 with another template"), read("3")
			withTemplate.CarryOn(behind, false)
			lead(t, db, withTemplate)
			pgtest.Want(t, db, "deliver:s 2", inForce)
			edited.CarryOn(withTemplate, true)
			lead(t, db, edited)
			pgtest.Want(t, db, "deliver:s 3", inForce)
		})
	}
}

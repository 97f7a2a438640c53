// Package deadline changes the rows of any table when their time has come.
//
// A batch is one call of presstime.expire, which claims, changes and records its rows in one
// transaction, so any number of pollers can run a rule at once.
package deadline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/presstime/presstime/internal/batch"
	"github.com/presstime/presstime/internal/guest"
	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
	"github.com/presstime/presstime/pkg/setting"
	"github.com/presstime/presstime/pkg/sqltext"
)

// Config is a rule as the configuration file has it.
type Config struct {
	Table        string `yaml:"table"`
	Key          string `yaml:"key"`
	Where        string `yaml:"where"`
	Due          string `yaml:"due"`
	After        string `yaml:"after"`
	Set          string `yaml:"set"`
	Then         string `yaml:"then"`
	Timezone     string `yaml:"timezone"`
	PollInterval string `yaml:"poll_interval"`
}

// definition is a Config that has been read.
type definition struct {
	Name, Table, Key, Due string
	Where, Set            string
	Then                  []sqltext.Statement
	After                 time.Duration
	Zone                  *time.Location // nil is the installation's
}

// Rule is the task of one deadline rule.
type Rule struct {
	db       *database.DB
	guests   *database.DB // for statements that have the rule's SQL in them
	poller   string
	retry    jobs.Policy
	def      definition
	interval time.Duration // 0 leaves it to the type of the due column

	plan    *plan // nil until the table has been looked up
	pace    pace
	backlog *backlog // what a pass that ran out of time left

	fresh, retries *batch.Driver
}

// New checks a rule as far as that needs no database.
func New(db *database.DB, name string, cfg Config, poller string, retry jobs.Policy) (*Rule, error) {
	if err := setting.JobName(name); err != nil {
		return nil, err
	}
	def := definition{
		Name: name, Table: strings.TrimSpace(cfg.Table), Key: cmp.Or(strings.TrimSpace(cfg.Key), "id"), Due: strings.TrimSpace(cfg.Due),
	}
	var where, set, then, after, zone error
	def.Where, where = sqltext.Clause("WHERE", cfg.Where)
	def.Set, set = sqltext.Clause("SET", cfg.Set)
	def.Then, then = sqltext.Split(cfg.Then)
	def.After, after = setting.Duration("after", cfg.After, 0)
	def.Zone, zone = setting.Zone("timezone", cfg.Timezone)
	interval, err := setting.Duration("poll_interval", cfg.PollInterval, 0)
	err = cmp.Or(setting.Under(where, "where"), setting.Under(set, "set"), setting.Under(then, "then"), after, zone, err)
	switch {
	case err != nil:
		return nil, err
	case def.Table == "":
		return nil, setting.Errorf("table", "is missing")
	case def.Due == "":
		return nil, setting.Errorf("due", "is missing: name the column that has the deadline")
	case def.Set == "":
		return nil, setting.Errorf("set", "is missing: say how a row changes, such as status = 6")
	case strings.TrimSpace(cfg.PollInterval) != "" && (interval < 10*time.Millisecond || interval > 24*time.Hour):
		return nil, setting.Errorf("poll_interval", "must be between 10ms and 24h")
	}
	def.Where = cmp.Or(def.Where, "true")
	r := &Rule{db: db, guests: db, poller: poller, retry: retry, def: def, interval: interval}
	r.fresh = batch.NewDriver(queue{Rule: r, firstAttempts: true}, maxBatch, batchTimeout)
	r.retries = batch.NewDriver(queue{Rule: r}, maxBatch, batchTimeout)
	return r, nil
}

// RunOn gives the rule's own SQL a pool apart from Presstime's statements. Call it before the first pass.
func (r *Rule) RunOn(pool *database.DB) { r.guests = pool }

func (d definition) Kind() string { return "deadline:" + d.Name }

// Info implements poll.Task.
func (r *Rule) Info() poll.Info { return poll.Info{Kind: r.def.Kind(), Timeout: 5 * time.Minute} }

// Register gives the rule its row in the dashboard. If the rule has changed, its rows in trouble start afresh.
func (r *Rule) Register(ctx context.Context) error {
	if err := jobs.Register(ctx, r.db, r.def.Kind()); err != nil {
		return err
	}
	def := r.def
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", []string{def.Table, def.Key, def.Due, def.Where, def.Set, def.After.String(), r.zone()}, def.Then))
	_, err := r.db.ExecContext(ctx, `
		WITH changed AS (
		  INSERT INTO presstime.deadline AS d (kind, digest) VALUES ($1, $2)
		  ON CONFLICT (kind) DO UPDATE SET digest = excluded.digest WHERE d.digest <> excluded.digest
		  RETURNING kind
		)
		DELETE FROM presstime.failure WHERE kind IN (TABLE changed)`, r.def.Kind(), fmt.Sprintf("%x", digest))
	if err != nil {
		return fmt.Errorf("register %s: %w", r.def.Kind(), err)
	}
	return nil
}

func (r *Rule) zone() string { return cmp.Or(r.def.Zone, r.db.Zone).String() }

// limits have a statement run in the rule's zone.
func (r *Rule) limits(s batch.Selection) database.Limits {
	limits := s.Limits()
	limits.Zone = r.def.Zone
	return limits
}

// query runs a script that may have the rule's SQL in it.
func query[R, P any](ctx context.Context, r *Rule, script database.Script[P], p P) ([]R, error) {
	return guest.Select[R](ctx, r.guests, r.limits(batch.Selection{Timeout: batchTimeout}), script, p)
}

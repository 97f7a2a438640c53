package schema

import (
	"context"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	baselineVersion = 11 // that sql/baseline.sql stands for, and the oldest that a release stored
	releasesVersion = 16 // the first that has releases and revisions
	electedVersion  = 19 // the first on which a poller of version 11 cannot write a heartbeat
)

// version11Definitions are the views, functions and triggers of version 11, which kept no record of them.
var version11Definitions = strings.Split(
	"function add_to_tally,function advance_schedule,function assert,function business_path,function cancel_takedown,function dashboard_rows,"+
		"function expire,function fail,function failure_state,function fan_out,function finite,function follow_enable,function forget,"+
		"function instant,function keep_path,function new_ids,function pause,function paused,function previous_slot,"+
		"function probe_deadline,function read_due,function require_kind,function resume,function retry,function retry_deliveries,"+
		"function retry_rows,function run_slot,function schedule_takedown,function slot,function slot_key,function stored,"+
		"function timezone,function trigger,function unreadable_due,function wanted,"+
		"trigger add_to_tally,trigger fan_out,trigger presstime_follow_enable,trigger presstime_keep_path,trigger presstime_keep_path_of_deleted,"+
		"view dashboard,view deadline_counts,view deadline_jobs,view deliveries,view delivery_counts,view delivery_jobs,view history,"+
		"view jobs,view pollers,view publish_counts,view publish_jobs,view schedule_counts,view schedule_jobs,"+
		"view takedown_counts,view takedown_jobs", ",")

// refuseTooOld refuses what only a first migration that was interrupted can have left.
func (in Installation) refuseTooOld() error {
	if in.Version == 0 || in.Version >= baselineVersion {
		return nil
	}
	return fmt.Errorf("%w: its schema is at version %d, as its first migration never finished, and this program upgrades only from %d on; "+
		"run `poller uninstall --yes`, which keeps the business tables, and then `poller migrate`", pg.ErrSetup, in.Version, baselineVersion)
}

// refuseOldPollers refuses an upgrade beside a poller of version 11, which knows neither releases nor definitions in force.
// It may be at work on a later schema too. There it is told by leaving kinds_of as it was.
func (in Installation) refuseOldPollers(ctx context.Context, db *sqlx.DB) error {
	if in.Version == 0 || in.Version >= electedVersion {
		return nil
	}
	var ids []string
	if err := db.SelectContext(ctx, &ids, `
		SELECT id FROM presstime.heartbeat h
		WHERE last_seen BETWEEN now() - interval '3 seconds' AND now() + interval '3 seconds'
		  AND to_jsonb(h) -> 'kinds_of' IS DISTINCT FROM to_jsonb(started_at)
		ORDER BY id`); err != nil {
		return fmt.Errorf("look for live pollers: %w", err)
	}
	if len(ids) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was changed, as pollers for schema version 11 are live (%s); stop them, run `poller migrate` again, and then start the new ones",
		strings.Join(ids, ", "))
}

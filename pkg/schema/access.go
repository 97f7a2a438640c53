package schema

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/engine"
)

//go:embed access.sql
var accessSQL string

// need is what a part of the work does with a table or function. sql/grants.sql gives all of it.
type need struct {
	Object   string   `json:"object"`
	Commands []string `json:"commands"`
	Columns  []string `json:"columns"`  // none is any
	ByOwner  bool     `json:"by_owner"` // a trigger or view does it, with its owner's rights

	part       engine.Family // "" is all
	keepsGoing bool          // a hidden row fails its own job, or is only missing from a view
}

// needs gives a part the commands on each of the objects. Both are lists with spaces between.
func needs(part engine.Family, commands, objects string, columns ...string) []need {
	var list []need
	for object := range strings.FieldsSeq(objects) {
		list = append(list, need{Object: object, Commands: strings.Fields(commands), Columns: columns, part: part})
	}
	return list
}

func allNeeds(layout Layout) []need {
	const all = "SELECT INSERT UPDATE DELETE"
	const sessions = "save_session restore_session release_session run_as_guest"
	list := slices.Concat(
		needs("", all, "presstime.heartbeat presstime.leader presstime.failure"),
		needs("", "SELECT INSERT UPDATE", "presstime.kind presstime.replaced"),
		needs("", "SELECT INSERT", "presstime.done presstime.event"),
		needs("", "SELECT", "presstime.home presstime.processes presstime.pollers presstime.dashboard presstime.unattended_kinds presstime.clock_faults presstime.tally"),
		needs("", "EXECUTE", "business_path timezone hint is_paused is_copy in_force may_work wanted takes own_event fail clear_failures attempts failure_state require_visible sees_unpublished shown_error dashboard_rows run_lock held_locks interruption"),
		needs(engine.Deadline, "SELECT INSERT UPDATE", "presstime.deadline"),
		needs(engine.Deadline, "EXECUTE", "probe_deadline expire estimate_rows from_epoch last_before_months key_parts read_due unreadable_due "+sessions),
		needs(engine.Schedule, "SELECT INSERT UPDATE", "presstime.schedule"),
		needs(engine.Schedule, all, "presstime.schedule_run"),
		needs(engine.Schedule, "EXECUTE", "run_slot begin_run end_run finish_run rows_written advance_schedule set_aside is_waiting slot_key "+sessions),
		needs(engine.Deliver, all, "presstime.delivery presstime.doubt"),
		needs(engine.Prune, "SELECT DELETE", "presstime.done presstime.tally presstime.event presstime.audit presstime.idempotency"),
		needs(engine.Prune, "SELECT", "presstime.delivery"),
	)
	if !layout.HasArticles() {
		return list
	}
	const written = "ap_article ap_article_config ap_article_content"
	rewritten := needs(engine.Publish, "SELECT UPDATE", written)
	for i := range rewritten {
		rewritten[i].keepsGoing = true
	}
	byTrigger := slices.Concat(
		needs(engine.Takedown, "SELECT", "wm_news ap_article"),
		needs(engine.Takedown, "SELECT INSERT UPDATE", "ap_article_config"),
	)
	for i := range byTrigger {
		byTrigger[i].ByOwner = true
	}
	byViews := need{Object: "wm_news", Commands: []string{"SELECT"}, ByOwner: true, part: engine.Publish, keepsGoing: true}
	return slices.Concat(list, rewritten, byTrigger, []need{byViews},
		needs(engine.Publish, "SELECT UPDATE", "wm_news", "status", "article_id"),
		needs(engine.Publish, "SELECT", layout.AuthorTable(), "id", "name", layout.UserColumn()),
		needs(engine.Publish, "SELECT", layout.ChannelTable, "id", "name", "description"),
		needs(engine.Publish, "SELECT", "presstime.byline presstime.news_channel presstime.due_news presstime.held_news"),
		needs(engine.Publish, "INSERT", written),
		needs(engine.Publish, "SELECT INSERT UPDATE", "presstime.article"),
		needs(engine.Publish, "EXECUTE", "publish outgrew_statistics claim_news check_news too_old new_ids instant stored layout"),
		needs(engine.Publish, "EXECUTE", "write_articles insert_articles update_articles before_republish is_postdated keep_revisions note_change"),
		needs(engine.Publish, "SELECT DELETE", "presstime.correction"),
		needs(engine.Publish, "INSERT", "presstime.revision presstime.change"),
		needs(engine.Publish, "EXECUTE", "has_app_triggers reset_planner note_conflict require_updates_made require_articles_written assert"),
		needs(engine.Takedown, "SELECT UPDATE", "wm_news", "enable"),
		needs(engine.Takedown, "SELECT UPDATE DELETE", "presstime.takedown"),
		needs(engine.Takedown, "EXECUTE", "run_takedowns claim_takedowns require_takedowns take_down set_down note_change still_up is_up require_takedown_trigger has_app_triggers reset_planner assert"),
		needs(engine.Takedown, "SELECT", "ap_article"),
		needs(engine.Takedown, "INSERT", "presstime.change"),
		needs(engine.Takedown, "SELECT UPDATE", "ap_article_config", "is_down"),
		needs(engine.Takedown, "SELECT", "presstime.due_takedowns"),
		needs(engine.Release, "SELECT UPDATE", "presstime.release presstime.article"),
		needs(engine.Release, "SELECT UPDATE DELETE", "presstime.in_review"),
		needs(engine.Release, "SELECT", "presstime.release_member presstime.due_releases"),
		needs(engine.Release, "EXECUTE", "run_release claim_release write_members block_release refused_member notice_missed announce_dates note_change"),
		needs(engine.Release, "EXECUTE", "release_problems release_obstacle release_version"),
		needs(engine.Prune, "SELECT DELETE", "presstime.release presstime.revision"),
		needs(engine.Prune, "SELECT DELETE", "presstime.preview_link", "id", "expires_at"),
		needs(engine.ArticleSink, "SELECT", written+" presstime.article presstime.former_url presstime.visible_articles presstime.unhidden_articles"),
		needs(engine.ArticleSink, "SELECT INSERT UPDATE", "presstime.copy presstime.folder"),
		needs(engine.ArticleSink, "SELECT", "wm_news", "id", "article_id", "status", "enable"),
		needs(engine.ArticleSink, "EXECUTE", "queue_resyncs resync_hidden editors_have_up date_of has_app_triggers reset_planner assert"),
		needs(engine.ArticleSink, "UPDATE", "ap_article", "static_url"),
	)
}

// accessFaults are what the server, the grants, the policies and the publications keep this role from.
func accessFaults(ctx context.Context, db *sqlx.DB, layout Layout) (Faults, error) {
	list := allNeeds(layout)
	encoded, err := json.Marshal(list)
	if err != nil {
		return nil, err
	}
	var rows []struct {
		Need          *int // its place in the list; none is the whole server
		Cause, Remedy string
		Silent        bool
	}
	if err := db.SelectContext(ctx, &rows, accessSQL, string(encoded)); err != nil {
		return nil, fmt.Errorf("read the role's rights: %w", err)
	}
	var faults Faults
	for _, row := range rows {
		fault := Fault{Cause: row.Cause, Remedy: row.Remedy, Stops: row.Silent}
		if row.Need != nil {
			n := list[*row.Need]
			if fault.Stops = row.Silent && !n.keepsGoing; n.part != "" {
				fault.Parts = []engine.Family{n.part}
			}
		}
		faults = append(faults, fault)
	}
	return faults, nil
}

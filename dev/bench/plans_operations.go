package main

type fields = map[string]any

const (
	throughChanges = " announce_changes lock_changed_articles is_postdated queue_resyncs"
	throughPublish = " publish claim_news check_news clear_failures new_ids follow_inserts spare_new_articles queue_resyncs"
	throughAgain   = " update_articles before_republish" + throughPublish + throughChanges
	pastParked     = `from_time => (now() - interval '4 days')::text`
	appTrigger     = `CREATE TRIGGER idle BEFORE UPDATE ON ap_article_content FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();`
)

func jobsOf(view, state string) fields {
	return fields{"View": view, "Kind": "", "State": state, "Key": "", "KeyID": "0", "AfterID": "-1000000", "After": fields{"Kind": "", "Key": ""}, "Limit": 50}
}

func pruning(table string) fields {
	return fields{"Table": table, "Now": "now()", "Retention": "1 hour", "BatchSize": 1000}
}

// operations go by the ids of plans.sql. A function keeps the plans of its first caller, so those with no settings of their own come first.
var operations = []operation{
	{name: "resync", through: "queue_resyncs", statement: `SELECT presstime.queue_resyncs(ARRAY(SELECT generate_series(1, 20)), true)`},
	{name: "keep an address", through: "keep_url", statement: `SELECT presstime.keep_url(1, '/new')`},
	{name: "new ids", through: "new_ids", statement: `SELECT presstime.new_ids('ap_article', 1)`},
	{name: "visible", through: "is_visible", statement: `SELECT presstime.is_visible(7)`},
	{name: "stays hidden", through: "before_republish is_postdated", statement: `SELECT presstime.stays_hidden(4)`},
	{name: "reject", through: "follow_review", statement: `UPDATE wm_news SET status = 2 WHERE id = 18`},
	{name: "submit", through: "follow_review", statement: `UPDATE wm_news SET status = 1 WHERE id = 16`},
	{name: "delete a news", through: "forget_news keep_takedown", statement: `DELETE FROM wm_news WHERE id = 16`},
	{name: "hide", through: throughChanges, statement: `UPDATE ap_article_config SET is_down = 1 WHERE article_id = 7`},
	{name: "move an article", through: "keep_path keep_url", statement: `UPDATE ap_article SET static_url = '/new' WHERE id = 1`},
	{name: "delete an article", through: "follow_articles keep_url" + throughChanges, statement: `DELETE FROM ap_article WHERE id = 1`},
	{name: "import an article", through: "follow_inserts spare_new_articles queue_resyncs", statement: `INSERT INTO ap_article (id, static_url) VALUES (10, '/10')`},
	{name: "edit after a restore", through: "announce_changes", statement: `UPDATE presstime.origin SET least_version = 1000; UPDATE ap_article SET title = 'New' WHERE id = 7`},

	{name: "punctual probe", files: "pkg/publish/punctual.sql"},
	{name: "sweep", files: "pkg/publish/sweep.sql"},
	{name: "retries", through: "clear_failures", files: "pkg/publish/retries.sql", data: fields{"BatchSize": 100}},
	{name: "list a batch", through: "check_news", files: "pkg/publish/list.sql", data: fields{"FromTime": "2000-01-01", "FromID": "0", "Limit": 10, "Drained": "", "Keys": "{10,11}"}},
	{name: "preview", through: "check_news", files: "pkg/publish/preview.sql", data: fields{"MaxAge": "0"}},
	{name: "publish beside a trigger", through: throughAgain, statement: appTrigger + `SELECT presstime.publish('bench', 3, ` + pastParked + `)`},
	{name: "publish one", through: throughPublish, statement: `SELECT presstime.publish('bench', 1, ` + pastParked + `)`},
	{name: "publish a batch", through: throughAgain, statement: `SELECT presstime.publish('bench', 200, ` + pastParked + `)`},
	{name: "publish by id", through: throughAgain, statement: `SELECT presstime.publish('bench', only_ids => '{12,15}')`},
	{name: "takedown probe", files: "pkg/publish/takedown.sql", arguments: []string{"$1", "100"}},
	{name: "claim takedowns", through: "claim_takedowns", statement: `SELECT presstime.claim_takedowns(1, NULL)`},
	{name: "take down one", through: "run_takedowns claim_takedowns clear_failures" + throughChanges, statement: `SELECT presstime.run_takedowns('bench', 1)`},
	{name: "take down a batch", through: "run_takedowns claim_takedowns" + throughChanges, statement: `SELECT presstime.run_takedowns('bench', 50)`},
	{name: "release probe", files: "pkg/publish/release.sql", arguments: []string{"$1", "100"}},
	{name: "claim a release", through: "claim_release release_version", statement: `SELECT presstime.release_version(id) FROM presstime.claim_release(NULL)`},
	{name: "release", through: "run_release release_problems check_news", statement: `SELECT presstime.run_release('bench')`},
	{name: "members of a release", through: "release_members release_problems check_news", statement: `SELECT * FROM presstime.release_members WHERE release_id = 1`},
	{name: "missed times", through: "notice_missed", statement: `SELECT presstime.notice_missed(10)`},
	{name: "dates", through: "announce_dates" + throughChanges, statement: `SELECT presstime.announce_dates(10)`},
	{name: "delivery probe", files: "pkg/delivery/probe.sql", arguments: []string{"$1", "'deliver:pages'", "$2", "'d'", "$3", "false"}},
	{name: "a step's warning", through: "notice_holds_until", statement: `SELECT presstime.notice_holds_until(-7)`},
	{name: "read calls", through: "read_calls", statement: `SELECT presstime.read_calls('{-7,-8}')`},
	{name: "look", files: "pkg/engine/standby_look.sql", data: struct {
		HasArticles bool
		Last        string
	}{true, "now"}},
	{name: "prune history", files: "pkg/ops/prune.sql", data: pruning("done")},
	{name: "prune failures", files: "pkg/ops/prune.sql", data: pruning("failure")},

	{name: "dashboard", through: "dashboard_rows", statement: `TABLE presstime.dashboard`},
	{name: "all jobs", statement: `SELECT kind, state, count(*) FROM presstime.jobs GROUP BY 1, 2`},
	{name: "failed jobs", statement: `SELECT * FROM presstime.jobs WHERE state = 'failed'`},
	{name: "an article's deliveries", through: "deliveries", statement: `SELECT * FROM presstime.deliveries WHERE article_id = 7`},
	{name: "all still public", through: "still_public", statement: `TABLE presstime.still_public`},
	{name: "longest still public", through: "still_public", statement: `SET LOCAL enable_sort = off; SELECT since FROM presstime.still_public WHERE kind = 'deliver:pages' ORDER BY since LIMIT 1`},
	{name: "retry a job", through: "retry", statement: `SELECT presstime.retry('publish', '13')`},
	{name: "forget a sink", through: "forget", statement: `DO $$ BEGIN PERFORM presstime.forget('deliver:pages'); EXCEPTION WHEN object_in_use THEN END $$`},

	{name: "api: publish jobs", files: "pkg/ops/publish_jobs.sql", data: jobsOf("", "")},
	{name: "api: failed publish jobs", files: "pkg/ops/publish_jobs.sql", data: jobsOf("", "failed")},
	{name: "api: deliveries", files: "pkg/ops/jobs.sql", data: jobsOf("presstime.delivery_jobs", "")},
	{name: "api: failed deliveries", files: "pkg/ops/jobs.sql", data: jobsOf("presstime.delivery_jobs", "failed")},
	{name: "api: takedowns", files: "pkg/ops/jobs.sql", data: jobsOf("presstime.takedown_jobs", "")},
	{name: "api: pending work", through: "still_public", files: "pkg/ops/pending.sql", data: "{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20}"},
	{name: "api: releases", files: "pkg/news/pending.sql pkg/news/member_warning.sql pkg/news/releases.sql", data: fields{"State": "published", "Fetch": 10}},
	{name: "api: a news", files: "pkg/news/fragments.sql pkg/news/get.sql", data: 12},
	{name: "api: the feed", files: "pkg/news/fragments.sql pkg/news/feed.sql", statement: `{{template "page"}}`, data: fields{"Fetch": 20}},
}

package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// publishByHand does to the news $ID all that a correct publish would, but at the wrong moment.
const publishByHand = `
	INSERT INTO ap_article (id, title, labels) SELECT coalesce(article_id, id), title, labels FROM wm_news WHERE id = $ID
	ON CONFLICT (id) DO UPDATE SET title = excluded.title;
	UPDATE wm_news SET status = 9, article_id = coalesce(article_id, id) WHERE id = $ID;
	INSERT INTO ap_article_config (article_id, is_down) SELECT article_id, 1 - enable FROM wm_news WHERE id = $ID
	ON CONFLICT (article_id) DO UPDATE SET is_down = excluded.is_down;
	INSERT INTO ap_article_content (article_id, content) SELECT article_id, content FROM wm_news WHERE id = $ID
	ON CONFLICT (article_id) DO UPDATE SET content = excluded.content;`

const (
	anArticleUp = `SELECT min(id) FROM wm_news WHERE status = 9 AND enable = 1`
	anEvent     = `SELECT min(id) FROM chaos.request WHERE status = 204 AND body ->> 'type' = 'article.published'`
)

// plants each break one promise. In damage and in want, $ID is what victim selects.
var plants = []struct{ name, victim, damage, rule, want string }{
	{
		"an early publish", `SELECT max(id) FROM wm_news WHERE status IN (4, 8) AND publish_time > now() + '1 day'`,
		publishByHand, "never-early", "publish $ID was done at",
	},
	{"a double publish", anArticleUp, publishByHand, "once", "publish $ID was done 2 times"},
	{
		"a lost takedown", `SELECT max(id) FROM wm_news WHERE status = 9 AND enable = 0`,
		`UPDATE ap_article_config SET is_down = 0 WHERE article_id = (SELECT article_id FROM wm_news WHERE id = $ID)`,
		"takedown-wins", "news $ID was up for readers",
	},
	{
		"a lost scheduled takedown", anArticleUp,
		`INSERT INTO chaos.edit (action, id, due) VALUES ('set takedown', $ID, now()); UPDATE chaos.run SET quiet = now() + '1 minute'`,
		"takedown-wins", "the takedown of news $ID",
	},
	{
		"a rejected article that went out", `SELECT min(id) FROM wm_news WHERE status = 2`,
		publishByHand, "editors-win", "publish $ID was done after reject",
	},
	{
		"an article left behind", `SELECT max(id) FROM wm_news WHERE status IN (4, 8) AND publish_time IS NULL`,
		`UPDATE chaos.run SET quiet = now()`, "all-else-finishes", "publish $ID, due at",
	},
	{
		"a double expiry", `SELECT min(id) FROM orders WHERE status = 'expired'`,
		`INSERT INTO order_log VALUES ($ID)`, "once", "order $ID is expired, and has 2 log rows",
	},
	{
		"a missed slot", `SELECT min(slot)::text FROM slot_log WHERE schedule = 'every'`,
		`DELETE FROM slot_log WHERE schedule = 'every' AND slot = timestamptz '$ID' + '1 second'`, "slots", "the one before ended at $ID",
	},
	{
		"a stale page", `SELECT min(title) FROM chaos.page`,
		`UPDATE chaos.page SET title = 'Old' WHERE title = '$ID'`, "pages", "shows 'Old', and should show '$ID'",
	},
	{
		"a page before its commit", `SELECT min(title) FROM chaos.sighting`,
		`UPDATE chaos.sighting SET at = (SELECT began FROM chaos.run) WHERE title = '$ID'`, "never-early", "showed '$ID'",
	},
	{"a lost event", anEvent, `DELETE FROM chaos.request WHERE id = '$ID'`, "webhook", "never arrived"},
	{
		"an event under a new id", anEvent,
		`INSERT INTO chaos.request SELECT 'evt_0', body, signed, status, at FROM chaos.request WHERE id = '$ID'`, "webhook", "came under 2 ids",
	},
	{
		"a delivery parked by an outage", `SELECT min(event_id) FROM presstime.delivery WHERE kind = 'deliver:dead'`,
		`UPDATE presstime.delivery SET next_attempt_at = NULL, last_error = 'HTTP 503' WHERE kind = 'deliver:dead' AND event_id = $ID`,
		"outages-park-nothing", "deliver:dead $ID is parked",
	},
	{
		"a job that the views miss", `SELECT max(news_id) FROM presstime.takedown`,
		`DELETE FROM presstime.takedown WHERE news_id = $ID`, "views", "jobs has takedown $ID as NULL",
	},
	{"two leaders", `SELECT 'leader, leader, standby'`, `UPDATE chaos.run SET roles = '$ID'`, "one-leader", "$ID"},
}

func TestCheckerPassesACleanRunAndCatchesWhatIsPlantedInIt(t *testing.T) {
	s, err := startSite(t.Context(), t.TempDir())
	t.Cleanup(func() { must(t, s.close()) })
	must(t, err)
	clean, err := s.play(t.Context(), options{seed: 1, span: shortestRun}, io.Discard)
	must(t, err)
	if len(clean.violations) > 0 {
		t.Fatalf("a run with no faults has violations: %q", clean.violations)
	}
	must(t, s.db.Close()) // a database is copied only while nobody is connected

	for _, plant := range plants {
		t.Run(plant.name, func(t *testing.T) {
			name := dbtest.UniqueName()
			must(t, s.postgres.CreateDatabase(t.Context(), name, databaseName))
			db := dbtest.Open(t, s.postgres.URL(name))
			fill := strings.NewReplacer("$ID", dbtest.Get[string](t, db, plant.victim)).Replace
			dbtest.Exec(t, db, fill(plant.damage))

			v, err := check(t.Context(), db)
			must(t, err)
			if !slices.ContainsFunc(v.violations, func(v violation) bool {
				return v.rule == plant.rule && strings.Contains(v.detail, fill(plant.want))
			}) {
				t.Errorf("want %s to say %q, got %q", plant.rule, fill(plant.want), v.violations)
			}
		})
	}
}

func TestASeedFixesThePlanAndEachRoundHasEveryFault(t *testing.T) {
	opts := options{seed: 7, faults: 3 * len(faultKinds), span: shortestRun}
	faults := plan(opts)
	if !slices.Equal(faults, plan(opts)) {
		t.Error("one seed gave two plans")
	}
	if opts.seed++; slices.Equal(faults, plan(opts)) {
		t.Error("two seeds gave one plan")
	}
	rounds := slices.Collect(slices.Chunk(faults, len(faultKinds)))
	var kinds []int
	for _, round := range rounds {
		seen := map[string]bool{}
		for _, f := range round {
			seen[f.kind.name] = true
		}
		kinds = append(kinds, len(seen))
	}
	if want := slices.Repeat([]int{len(faultKinds)}, 3); !slices.Equal(kinds, want) {
		t.Errorf("kinds in each round: got %v, want %v", kinds, want)
	}
}

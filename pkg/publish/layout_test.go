package publish

import (
	"fmt"
	"log/slog"
	"maps"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/schema"
)

func (f *fixture) useLayout(layout string) {
	f.t.Helper()
	if _, err := schema.Migrate(f.t.Context(), f.db.DB, schema.Request{Layout: layout}, slog.New(slog.DiscardHandler)); err != nil {
		f.t.Fatal(err)
	}
}

// newWM has the user 7 and the channel 3 of the layout wm, beside those of ap.
func newWM(t *testing.T) *fixture {
	f := newFixture(t)
	f.useLayout("wm")
	f.exec(`INSERT INTO wm_user (id, name) VALUES (7, 'wang'); INSERT INTO wm_channel (id, name) VALUES (3, 'Java')`)
	return f
}

const bylines = `SELECT string_agg(concat_ws(' ', a.author_id, a.author_name, a.channel_id, a.channel_name), ', ' ORDER BY n.id)
                 FROM wm_news n JOIN ap_article a ON a.id = n.article_id`

func TestInTheLayoutWMAMissingUserOrChannelFailsNothing(t *testing.T) {
	f := newWM(t)
	f.approve(1, 3)
	f.exec(`UPDATE wm_news SET user_id = 8, channel_id = 0 WHERE id = 2; UPDATE wm_news SET user_id = NULL, channel_id = NULL WHERE id = 3`)
	f.sweep(3, 0)
	f.want("7 wang 3 Java, 8 0, ", bylines)

	f.exec(`DELETE FROM wm_user; DELETE FROM wm_channel; INSERT INTO wm_user (id, name) VALUES (8, 'li'); UPDATE wm_news SET status = 4`)
	f.sweep(3, 0)
	f.want("7 wang 3 Java, 8 li 0, ", bylines)
}

func TestInTheLayoutWMARepublishChangesNoSwitch(t *testing.T) {
	f := newWM(t)
	f.approve(1, 2)
	f.sweep(2, 0)
	f.exec(subscribe + `; UPDATE ap_article_config SET is_comment = 0, is_forward = 0,
		  is_delete = (article_id = (SELECT article_id FROM wm_news WHERE id = 2))::int;
		UPDATE wm_news SET status = 4`)
	f.sweep(2, 0)
	f.want("0000 0010", `SELECT string_agg(concat(is_comment, is_forward, is_delete, is_down), ' ' ORDER BY is_delete) FROM ap_article_config`)
	f.want("article.down 2, article.published 1", `SELECT string_agg(type || ' ' || (data ->> 'newsId'), ', ' ORDER BY id) FROM presstime.event`)
}

func TestAPolicyThatRefusesOneArticleHoldsBackNoOther(t *testing.T) {
	f := newFixture(t)
	role := pgtest.UniqueName()
	f.approve(1, 10)
	f.exec(fmt.Sprintf(`CREATE ROLE %s; GRANT USAGE ON SCHEMA presstime TO %[1]s; GRANT ALL ON ALL TABLES IN SCHEMA public, presstime TO %[1]s;
		GRANT EXECUTE ON FUNCTION presstime.new_ids TO %[1]s;
		ALTER TABLE ap_article ENABLE ROW LEVEL SECURITY; CREATE POLICY polite ON ap_article USING (true) WITH CHECK (title <> 'News 4')`, role))
	f.db = pgtest.Open(t, pgtest.Server(t).URL(pgtest.Get[string](t, f.db, "SELECT current_database()"))+"&role="+role)
	f.sweep(9, 1)
	f.want(`4 retrying 1 new row violates row-level security policy for table "ap_article" (SQLSTATE 42501)`, troubles)
}

// The rehearsal has its own statement, as it runs before any migration. This holds the two together.
func TestTheRehearsalForetellsWhatARepublishDoes(t *testing.T) {
	t.Parallel()
	for layout, failures := range map[string]int{"ap": 3, "wm": 1} {
		t.Run(layout, func(t *testing.T) {
			f := newWM(t)
			f.approve(1, 12)
			f.sweep(12, 0)
			f.useLayout(layout)
			f.exec(`ALTER TABLE ap_article ALTER title TYPE varchar(10);
				UPDATE wm_news SET title = repeat('长', 11) WHERE id = 1; UPDATE wm_news SET user_id = 404 WHERE id = 2;
				UPDATE wm_news SET channel_id = 0 WHERE id = 3; UPDATE wm_news SET title = repeat('长', 10), content = '' WHERE id = 4;
				UPDATE wm_news SET type = 3, images = 'a,b,c', labels = 'x' WHERE id = 5;
				UPDATE wm_news SET publish_time = '2021-01-01', created_time = '2020-01-01' WHERE id = 6;
				UPDATE ap_article_config SET is_comment = 0, is_forward = 0, is_delete = 1, is_down = 1 WHERE id % 4 = 0;
				UPDATE wm_news SET enable = 0 WHERE id = 7; UPDATE ap_article_config SET is_down = 0 WHERE article_id = (SELECT article_id FROM wm_news WHERE id = 7);
				CREATE VIEW cell AS
				  SELECT id, 'ap_article.' || key AS name, value FROM ap_article a, jsonb_each(to_jsonb(a))
				  UNION ALL SELECT article_id, 'ap_article_config.' || key, value FROM ap_article_config c, jsonb_each(to_jsonb(c))
				  UNION ALL SELECT article_id, 'ap_article_content.' || key, value FROM ap_article_content c, jsonb_each(to_jsonb(c));
				CREATE TABLE before AS TABLE cell`)
			plan, err := schema.NewPlan(t.Context(), f.db.DB, schema.Request{})
			if err != nil {
				t.Fatal(err)
			}
			rehearsal, err := plan.Rehearse(t.Context(), f.db.DB)
			if err != nil || rehearsal.Sampled != 12 || rehearsal.Failing != failures {
				t.Fatalf("got %+v, want %d of 12 to fail: %v", rehearsal, failures, err)
			}
			foretold, happened := map[string]int{}, map[string]int{}
			for _, column := range rehearsal.Columns {
				foretold[column.Text] = column.News
			}

			f.exec(`UPDATE wm_news SET status = 4`)
			f.sweep(12-failures, failures)
			var changed []string
			if err := f.db.Select(&changed, `SELECT name FROM (TABLE cell EXCEPT TABLE before) changed`); err != nil {
				t.Fatal(err)
			}
			for _, column := range changed {
				happened[column]++
			}
			if len(happened) < 10 || !maps.Equal(foretold, happened) {
				t.Errorf("foretold %v\nhappened %v", foretold, happened)
			}
		})
	}
}

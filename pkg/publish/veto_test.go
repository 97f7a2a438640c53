package publish

import (
	"fmt"
	"strings"
	"testing"
)

const triggerFunctions = `
	CREATE FUNCTION clean() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.content := lower(new.content); RETURN new; END';
	CREATE FUNCTION clean_later() RETURNS trigger LANGUAGE plpgsql AS
	  'BEGIN UPDATE ap_article_content SET content = lower(content) WHERE content <> lower(content); RETURN NULL; END';
	CREATE FUNCTION return_new() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN new; END';
	CREATE FUNCTION return_old() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN old; END';
	CREATE FUNCTION return_null() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';`

// addTriggers takes triggers such as "BEFORE UPDATE ON ap_article: return_old".
func (f *fixture) addTriggers(triggers ...string) {
	f.t.Helper()
	f.exec(triggerFunctions)
	for i, trigger := range triggers {
		event, function, _ := strings.Cut(trigger, ": ")
		f.exec(fmt.Sprintf(`CREATE TRIGGER t%d %s FOR EACH ROW EXECUTE FUNCTION %s()`, i, event, function))
	}
}

func TestATriggerThatCleansWhatIsWrittenIsNoVeto(t *testing.T) {
	for name, triggers := range map[string][]string{
		"one":        {"BEFORE INSERT OR UPDATE ON ap_article_content: clean"},
		"a pair":     {"BEFORE INSERT ON ap_article_content: clean", "BEFORE UPDATE ON ap_article_content: clean"},
		"on inserts": {"BEFORE INSERT ON ap_article_content: clean"},
		"afterwards": {"AFTER INSERT OR UPDATE ON ap_article_content: clean_later"},
		"with idle updates dropped": {
			"BEFORE INSERT OR UPDATE ON ap_article_content: clean", "BEFORE UPDATE ON ap_article_content: suppress_redundant_updates_trigger",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.addTriggers(triggers...)
			f.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, title, content) VALUES (1, 7, 3, 1, 'First', 'ONE')`)
			for _, step := range []struct{ edit, want string }{
				{"title = 'First'", "First one"},
				{"title = 'Second'", "Second one"}, // the text is left as it was
				{"content = 'TWO'", "Second two"},
			} {
				f.exec(`UPDATE wm_news SET status = 4, ` + step.edit + `; SELECT presstime.publish('test')`)
				f.want(step.want, `SELECT a.title || ' ' || c.content FROM ap_article a JOIN ap_article_content c ON c.article_id = a.id`)
			}
		})
	}
}

func TestAColumnThatPadsIsNoVeto(t *testing.T) {
	f := newFixture(t)
	f.addTriggers("BEFORE UPDATE ON ap_article: return_new")
	f.exec(`ALTER TABLE ap_article ALTER labels TYPE char(20)`)
	f.approve(1, 1)
	f.exec(`UPDATE wm_news SET labels = 'trams'`)
	f.sweep(1, 0)
	f.exec(`UPDATE wm_news SET status = 4, content = 'Edited'`)
	f.sweep(1, 0)
}

func TestAnEditThatATriggerUndoesIsNotDone(t *testing.T) {
	const upLater = `UPDATE wm_news SET status = 1, enable = 0 WHERE id = 2; UPDATE wm_news SET enable = 1 WHERE id = 2`
	for name, c := range map[string]struct{ table, edit string }{
		"text":       {"ap_article_content", `UPDATE wm_news SET content = 'Edited' WHERE id = 2`},
		"title":      {"ap_article", `UPDATE wm_news SET title = 'Edited' WHERE id = 2`},
		"byline":     {"ap_article", `UPDATE ap_article SET author_name = 'Old desk' WHERE title = 'News 2'`},
		"is_down":    {"ap_article_config", `UPDATE ap_article_config c SET is_down = 1 FROM wm_news n WHERE n.article_id = c.article_id AND n.id = 2;` + upLater},
		"is_delete":  {"ap_article_config", `UPDATE ap_article_config c SET is_delete = 1 FROM wm_news n WHERE n.article_id = c.article_id AND n.id = 2;` + upLater},
		"is_comment": {"ap_article_config", `UPDATE ap_article_config c SET is_comment = 0 FROM wm_news n WHERE n.article_id = c.article_id AND n.id = 2`},
	} {
		for _, function := range []string{"return_old", "return_null"} {
			t.Run(name+" "+function, func(t *testing.T) {
				f := newFixture(t)
				f.approve(1, 3)
				f.sweep(3, 0)
				f.exec(c.edit + `; UPDATE wm_news SET status = 4`)
				f.addTriggers("BEFORE INSERT OR UPDATE ON "+c.table+": return_new", "BEFORE UPDATE ON "+c.table+": "+function)
				f.sweep(2, 1)
				f.want("2", `SELECT string_agg(key, ' ') FROM presstime.failure WHERE last_error LIKE '%on `+c.table+` kept%'`)
			})
		}
	}
}

func TestALaterTransactionsWriteDoesNotHideAVeto(t *testing.T) {
	f := newFixture(t)
	f.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, title) VALUES (1, 7, 3, 4, 'First'); SELECT presstime.publish('test');
	        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN CASE WHEN new.title = ''First'' THEN new END; END';
	        CREATE TRIGGER keep BEFORE INSERT OR UPDATE ON ap_article FOR EACH ROW EXECUTE FUNCTION keep();
	        UPDATE wm_news SET status = 4, title = 'Second'`)
	tx := f.hold(`SELECT pg_current_xact_id()`)
	f.exec(`UPDATE ap_article SET views = views + 1`)
	if _, err := tx.Exec(`SELECT presstime.publish('test')`); err == nil || !strings.Contains(err.Error(), "kept the article from being written") {
		t.Errorf("the batch ended with %v", err)
	}
}

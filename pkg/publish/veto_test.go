package publish

import (
	"strings"
	"testing"
)

func TestATriggerThatCleansWhatIsWrittenIsNoVeto(t *testing.T) {
	f := newFixture(t)
	f.exec(`CREATE FUNCTION clean() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.content := lower(new.content); RETURN new; END';
	        CREATE TRIGGER clean BEFORE INSERT OR UPDATE ON ap_article_content FOR EACH ROW EXECUTE FUNCTION clean();
	        INSERT INTO wm_news (id, user_id, channel_id, status, title, content) VALUES (1, 7, 3, 1, 'First', 'ONE')`)
	for _, step := range []struct{ edit, want string }{
		{"title = 'First'", "First one"},
		{"title = 'Second'", "Second one"}, // the text is left as it was
		{"content = 'TWO'", "Second two"},
	} {
		f.exec(`UPDATE wm_news SET status = 4, ` + step.edit + `; SELECT presstime.publish('test')`)
		f.want(step.want, `SELECT a.title || ' ' || c.content FROM ap_article a JOIN ap_article_content c ON c.article_id = a.id`)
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

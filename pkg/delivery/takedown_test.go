package delivery_test

import "testing"

func TestATakedownAppliesWhateverOthersWroteToIsDown(t *testing.T) {
	f := parallelFixture(t)
	dir := t.TempDir()
	o := f.outbox("site", folderSink(t, dir), nil)
	f.publish(1, 1)
	f.drain(o)
	f.exec(`UPDATE ap_article_config SET is_down = 1`) // a consumer that lags, or a moderator
	f.exec(`UPDATE wm_news SET status = 2, enable = 0`)
	f.drain(o)
	if live := pagesIn(t, dir); len(live) != 0 {
		t.Errorf("still shown: %v", live)
	}
}

func TestATakedownAppliesThoughItClearsTheArticleID(t *testing.T) {
	f := parallelFixture(t)
	dir := t.TempDir()
	o := f.outbox("site", folderSink(t, dir), nil)
	f.publish(1, 1)
	f.drain(o)
	f.exec(`UPDATE wm_news SET enable = 0, status = 4, article_id = NULL`) // the whole row, as it was read before the publish
	f.drain(o)
	f.want("1", `SELECT is_down FROM ap_article_config`)
	if live := pagesIn(t, dir); len(live) != 0 {
		t.Errorf("still shown: %v", live)
	}
}

func TestATakedownFindsThePageOfAnArticleThatWasRedatedOrDeleted(t *testing.T) {
	f := parallelFixture(t)
	dir := t.TempDir()
	o := f.outbox("site", folderSink(t, dir), nil)
	f.publish(1, 3)
	f.drain(o)
	f.exec(`UPDATE ap_article SET publish_time = now() WHERE id = 1; DELETE FROM ap_article WHERE id IN (2, 3);
	        UPDATE wm_news SET status = 4, publish_time = now() WHERE id = 3`)
	f.publishApproved()
	f.drain(o)
	f.exec(`UPDATE wm_news SET enable = 0`)
	f.drain(o)
	if live := pagesIn(t, dir); len(live) != 0 {
		t.Errorf("still shown: %v", live)
	}
}

package delivery_test

import "testing"

func TestAnUpRestoresThePageThoughAConsumerLags(t *testing.T) {
	f := parallelFixture(t)
	dir := t.TempDir()
	o := f.outbox("site", folderSink(t, dir), nil)
	f.publish(1, 1)
	f.enable(1, 0)
	f.drain(o)
	f.enable(1, 1)
	f.exec(`UPDATE ap_article_config SET is_down = 1`) // it hears news.down only now
	f.drain(o)
	f.exec(`UPDATE ap_article_config SET is_down = 0`) // and then news.up
	f.drain(o)
	if live := pagesIn(t, dir); len(live) != 1 {
		t.Errorf("the pages are %v", live)
	}
}

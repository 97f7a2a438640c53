package publish

import "testing"

func TestAnOpenInsertThatRefersToANewsDelaysOnlyThatArticle(t *testing.T) {
	f := newFixture(t)
	f.approve(1, 3)
	f.exec(`CREATE TABLE comment (news_id bigint REFERENCES wm_news)`)
	insert := f.hold(`INSERT INTO comment VALUES (1)`)
	f.sweep(2, 0)
	f.want("1 due", `SELECT key || ' ' || state FROM presstime.jobs`)
	f.commit(insert)
	f.sweep(1, 0)
}

package delivery_test

import (
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

func TestAPartnerHearsNoTitleThatReadersCannotSee(t *testing.T) {
	f := sinktest.Parallel(t)
	requests, url := listen(t)
	o := f.Webhook("a", webhook.Config{URL: url, Body: `{{.data}}`, Settings: delivery.Settings{Concurrency: "1"}})
	f.Publish(1, 2)
	f.Exec(`UPDATE wm_news SET title = 'Not approved', status = 1 WHERE id = 1; UPDATE ap_article SET static_url = 'https://old/' || id`)
	f.Enable(2, 0)
	f.Exec(`UPDATE ap_article SET static_url = NULL WHERE id = 2;
		CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''cannot take %'', upper(NEW.title); END';
		CREATE TRIGGER veto BEFORE INSERT ON ap_article FOR EACH ROW EXECUTE FUNCTION veto()`)
	f.Publish(3, 3)
	f.DeliverAll(o)
	requests.want(t,
		`POST / {"articleId":"2","newsId":"2","title":null,"url":"https://old/2","version":1}`,
		`POST / {"articleId":"2","newsId":"2","url":"https://old/2","version":2}`,
		`POST / {"articleId":"1","newsId":"1","title":"News 1","url":"https://old/1","version":1}`,
		`POST / {"attempts":1,"error":"an error that quotes the article, for which see presstime.jobs (SQLSTATE P0001)","key":"3","kind":"publish"}`)
}

func TestALockedTableHoldsUpOnlyTheEventsOfArticles(t *testing.T) {
	f := sinktest.Parallel(t)
	requests, url := listen(t)
	o := f.Webhook("a", webhook.Config{URL: url, Body: "{{.type}}"})
	f.Publish(1, 1)
	f.Exec(`INSERT INTO presstime.event (type, data) VALUES ('schedule.a', '{}')`)
	lock := f.DB.MustBeginTx(t.Context(), nil)
	lock.MustExec(`LOCK wm_news`)
	f.Drain(o)
	requests.want(t, `POST / "schedule.a"`)
	must(t, lock.Rollback())
	f.DeliverAll(o)
	requests.want(t, `POST / "article.published"`)
}

package pages_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
	"github.com/presstime/presstime/pkg/sink/pages"
)

func TestAChangeOfZoneMovesNoPageAndHidesNone(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]string{
		"the path is stored":        `UPDATE ap_article SET static_url = NULL`,
		"only static_url has it":    `DELETE FROM presstime.copy`,
		"nothing has a note of it":  `UPDATE ap_article SET static_url = NULL; DELETE FROM presstime.copy`,
		"base_url has changed, too": `UPDATE ap_article SET static_url = 'https://former.example.com' || static_url; DELETE FROM presstime.copy`,
	} {
		t.Run(name, func(t *testing.T) {
			s := sinktest.NewSite(t, "")
			s.Publish(1, 2)
			s.Drain(s.Out)
			s.Unseen(forget)
			var err error
			s.DB.Zone, err = time.LoadLocation("Asia/Shanghai")
			must(t, err)
			s.Enable(1, 0)
			s.Drain(s.Out)
			must(t, s.Out.Resync(t.Context(), func(engine.Result) {}))
			s.WantFiles("article/2024/03/09/2.html")
			s.Want("/article/2024/03/09/2.html", `SELECT string_agg(static_url, ' ') FROM ap_article`)
			s.Want("", sinktest.Pending)
		})
	}
}

func TestAnAdoptedPageIsCorrectedAndRemovedWhereItIs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ base, url, path string }{
		{"https://pages.example.com/leadnews", "https://pages.example.com/leadnews/2021/06/09/1.html", "2021/06/09/1.html"},
		{"https://pages.example.com/", "https://pages.example.com/article/2021/06/09/1.html", "article/2021/06/09/1.html"},
		{"/site", "/site/group1/M00/%E5%9B%BE%20a.html", "group1/M00/图 a.html"},
		{"", "/article/2021/06/09/1.html", "article/2021/06/09/1.html"},
	} {
		t.Run(c.url, func(t *testing.T) {
			s := sinktest.NewSite(t, c.base)
			s.Adopt(c.url)
			s.Write(c.path)
			must(t, s.Out.Resync(t.Context(), func(engine.Result) {}))
			s.Exec(`UPDATE wm_news SET title = 'Corrected', status = 4`)
			s.PublishApproved()
			for _, enable := range []int{1, 0, 1} {
				s.Enable(1, enable)
				s.Drain(s.Out)
				s.WantFiles(strings.Repeat(c.path, enable))
				s.Want(strings.Repeat(c.url, enable), sinktest.StaticURL)
			}
			s.WantText(c.path, "Corrected")
			s.Want("", sinktest.Pending)
		})
	}
}

func TestAnAdoptedPageIsRemovedThoughItsAddressIsLost(t *testing.T) {
	t.Parallel()
	for _, hide := range []string{
		`UPDATE wm_news SET enable = 0`, `DELETE FROM ap_article`, `TRUNCATE ap_article`,
		`UPDATE ap_article SET static_url = NULL; UPDATE ap_article_config SET is_delete = 1`,
	} {
		t.Run(hide, func(t *testing.T) {
			s := sinktest.NewSite(t, "")
			s.Adopt("http://192.0.2.1:9000/leadnews/2021/06/09/1.html")
			s.Write("leadnews/2021/06/09/1.html")
			s.Exec(hide)
			s.Drain(s.Out)
			s.WantFiles("")
			s.Want("", sinktest.Pending)
		})
	}
}

func TestAPageThatTheApplicationFinishesAfterTheTakedownGoesToo(t *testing.T) {
	s := sinktest.NewSite(t, "/www")
	s.Adopt("")
	s.Enable(1, 0)
	s.Drain(s.Out)
	s.Write("late/1.html")
	s.Exec(`UPDATE ap_article SET static_url = '/www/late/1.html'`)
	s.Drain(s.Out)
	s.WantFiles("")
}

func TestAnAddressOutOfReachIsReportedUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	const others = "12.html about.html article/2021/04/28/2.html index.html logo.png"
	for _, url := range []string{
		"https://old.example.com/1.html", "https://old.example.com/article/2021/04/28/1.html", "https://old.example.com/about.html",
		"https://news.example.com/../1.html", "https://news.example.com/index.html", "https://news.example.com/logo.png",
		"https://news.example.com/article/2021/04/28/2.html", "https://news.example.com/story?id=1", "%zz", "https://old.example.com/12.html",
	} {
		t.Run(url, func(t *testing.T) {
			s := sinktest.NewSite(t, "https://news.example.com")
			mirror := sinktest.SiteIn(s.Fixture, "mirror", "", false)
			s.Adopt(url)
			s.Write(strings.Fields(others)...)
			must(t, s.Out.Resync(t.Context(), func(engine.Result) {}))
			s.Want("https://news.example.com/article/2021/04/28/1.html", sinktest.StaticURL)
			s.Enable(1, 0)
			s.Drain(s.Out)
			s.Drain(mirror.Out)
			s.WantFiles(others)
			s.Want("", sinktest.StaticURL)
			s.Exec(`SELECT presstime.retry('deliver:site')`)
			s.Drain(s.Out)
			s.Want("1 site failed", sinktest.StillPublic)
			s.Want("true", `SELECT strpos(last_error, '`+url+`') > 0 FROM presstime.still_public`)

			s.Want("1", `SELECT presstime.forget_addresses('`+url+`')`)
			s.Drain(s.Out)
			s.Want("", sinktest.StillPublic)
		})
	}
}

func TestASecondSinkCanRemoveWhatTheFirstCannotReach(t *testing.T) {
	const base, oldBase = "https://news.example.com", "https://old.example.com"
	s := sinktest.NewSite(t, base)
	s.Adopt(oldBase + "/1.html")
	s.Enable(1, 0)
	s.Drain(s.Out)
	s.Want(oldBase+"/1.html", sinktest.StaticURL)
	sinktest.WantFindings(t, s.Out, "extra 1")

	old := sinktest.SiteIn(s.Fixture, "old", oldBase, false)
	old.Write("1.html")
	sink, err := pages.New(pages.Config{Dir: s.Dir, BaseURL: base})
	must(t, err)
	s.Exec(`SELECT presstime.retry('deliver:site')`)
	s.Drain(s.SiteOutbox("site", sink, base, oldBase))
	s.Want("1 old due", sinktest.StillPublic)
	s.Drain(old.Out)
	old.WantFiles("")
	s.Want("", sinktest.Pending)
}

func TestAPageInTheFolderThatTheSinkHadBeforeIsReportedAndLeft(t *testing.T) {
	before := sinktest.NewSite(t, "")
	before.Publish(1, 1)
	before.Drain(before.Out)
	s := sinktest.SiteIn(before.Fixture, "site", "", true)
	must(t, s.Out.Resync(t.Context(), func(engine.Result) {}))
	s.Enable(1, 0)
	s.Drain(s.Out)
	s.WantFiles("")
	before.WantFiles("article/2024/03/09/1.html")
	s.Want("true", `SELECT last_error LIKE '%file://`+before.Dir+`/article/2024/03/09/1.html%' FROM presstime.still_public`)
	must(t, os.RemoveAll(filepath.Join(before.Dir, "article")))
	s.Exec(`SELECT presstime.retry('deliver:site')`)
	s.Drain(s.Out)
	s.Want("", sinktest.Pending)
}

func TestAnAddressThatHasPassedToAnotherArticleIsLeftToIt(t *testing.T) {
	s := sinktest.NewSite(t, "/n")
	s.Adopt("/n/budget.html")
	must(t, s.Out.Resync(t.Context(), func(engine.Result) {}))
	s.Exec(`UPDATE ap_article SET static_url = '/n/budget-old.html';
	        INSERT INTO ap_article (id, title, static_url) VALUES (2, 'This year', '/n/budget.html'); INSERT INTO ap_article_config (article_id) VALUES (2)`)
	s.Write("budget-old.html")
	for enable, want := range []string{"budget.html", "budget-old.html budget.html"} {
		s.Enable(1, enable)
		s.Drain(s.Out)
		s.WantFiles(want)
		s.WantText("budget.html", "This year")
	}
	s.Want("/n/budget-old.html", sinktest.StaticURL+` WHERE id = 1`)
}

func TestABaseWithNoHostKeepsAnAdoptedPageInItsPlace(t *testing.T) {
	s := sinktest.NewSite(t, "/leadnews")
	s.Adopt("https://pages.example.com/leadnews/2021/06/09/1.html")
	s.Write("2021/06/09/1.html")
	sinktest.WantFindings(t, s.Out, "stale 1")
	must(t, s.Out.Resync(t.Context(), func(engine.Result) {}))
	s.WantFiles("2021/06/09/1.html")
	s.Want("/leadnews/2021/06/09/1.html", sinktest.StaticURL)
}

func TestAnArticleThatIsInsertedDownLosesItsPage(t *testing.T) {
	s := sinktest.NewSite(t, "/n")
	s.Write("1.html")
	s.Exec(`INSERT INTO ap_article_config (article_id, is_down) VALUES (1, 1); INSERT INTO ap_article (id, static_url) VALUES (1, '/n/1.html')`)
	s.Want("1 site due", sinktest.StillPublic)
	s.Drain(s.Out)
	s.WantFiles("")
}

func TestAResyncKnowsOfADeletedArticleThatIsOutOfReach(t *testing.T) {
	s := sinktest.NewSite(t, "https://news.example.com")
	s.Adopt("https://old.example.com/1.html")
	s.Exec(`DELETE FROM ap_article`)
	s.Drain(s.Out)
	sinktest.WantFindings(t, s.Out, "extra 1")
	var total engine.Result
	if must(t, s.Out.Resync(t.Context(), total.Add)); total.Failed == 0 {
		t.Error("the resync refused nothing")
	}
}

func TestAChangeOfAddressHoldsUpNoTakedown(t *testing.T) {
	s := sinktest.NewSite(t, "")
	s.Publish(1, 1)
	s.Drain(s.Out)
	application := s.DB.MustBeginTx(t.Context(), nil)
	application.MustExec(`UPDATE ap_article SET static_url = '/1.html'`)
	s.Exec(`SET LOCAL lock_timeout = '5s'; UPDATE wm_news SET enable = 0`)
	must(t, application.Commit())
}

func TestATakedownFindsThePageOfAnArticleThatWasRedatedOrDeleted(t *testing.T) {
	f := sinktest.Parallel(t)
	dir := t.TempDir()
	o := f.Outbox("site", sinktest.FolderSink(t, dir))
	f.Publish(1, 3)
	f.Drain(o)
	f.Exec(`UPDATE ap_article SET publish_time = now() WHERE id = 1; DELETE FROM ap_article WHERE id IN (2, 3);
	        UPDATE wm_news SET status = 4, publish_time = now() WHERE id = 3`)
	f.PublishApproved()
	f.Drain(o)
	f.Exec(`UPDATE wm_news SET enable = 0`)
	f.Drain(o)
	if live := sinktest.PagesIn(t, dir); len(live) != 0 {
		t.Errorf("still shown: %v", live)
	}
}

func TestAPruneSparesOtherFilesAndTakesOverASecondPage(t *testing.T) {
	s := sinktest.NewSite(t, "")
	s.Publish(1, 1)
	s.Drain(s.Out)
	const others = "article/2020/01/01/007.html article/2020/01/01/about.html article/9.html en/article/2020/01/01/9.html"
	s.Write(append(strings.Fields(others), "article/2020/01/01/1.html", "article/2020/01/01/9.html")...)
	sinktest.WantFindings(t, s.Out, "stale 1, extra 9")
	must(t, s.Out.Prune(t.Context(), func(delivery.Finding) {}, func(engine.Result) {}))
	sinktest.WantFindings(t, s.Out, "")
	s.Enable(1, 0)
	s.Drain(s.Out)
	s.WantFiles(others)
}

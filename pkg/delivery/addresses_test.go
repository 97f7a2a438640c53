package delivery_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/sink/pages"
)

// site is a folder of pages, whose sink sets static_url.
type site struct {
	*fixture

	dir string
	o   *delivery.Outbox
}

func newSite(t *testing.T, base string) *site { return siteIn(parallelFixture(t), "site", base, &base) }

func siteIn(f *fixture, name, base string, staticBase *string) *site {
	s := &site{fixture: f, dir: f.t.TempDir()}
	sink, err := pages.New(pages.Config{Dir: s.dir, BaseURL: base})
	must(f.t, err)
	s.o = f.outbox(name, sink, staticBase)
	return s
}

func (s *site) write(paths ...string) {
	for _, path := range paths {
		must(s.t, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, path)), 0o755))
		must(s.t, os.WriteFile(filepath.Join(s.dir, path), []byte("Another program's"), 0o600))
	}
}

func (s *site) wantFiles(want string) {
	s.t.Helper()
	var files []string
	must(s.t, fs.WalkDir(os.DirFS(s.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !isMark(path) {
			files = append(files, path)
		}
		return err
	}))
	if got := strings.Join(files, " "); got != want {
		s.t.Errorf("the files are %q, want %q", got, want)
	}
}

func (s *site) wantText(path, text string) {
	s.t.Helper()
	if page, err := os.ReadFile(filepath.Join(s.dir, path)); !strings.Contains(string(page), text) {
		s.t.Errorf("%s lacks %q: %v", path, text, err)
	}
}

// adopt adds the article 1 as another program published it.
func (s *site) adopt(staticURL string) {
	s.unseen(`INSERT INTO wm_news (id, user_id, channel_id, title, status, article_id, publish_time) VALUES (1, 7, 3, 'Adopted', 9, 1, '2021-04-28Z');
	          INSERT INTO ap_article (id, title, publish_time, static_url) VALUES (1, 'Adopted', '2021-04-28Z', '` + staticURL + `');
	          INSERT INTO ap_article_config (article_id) VALUES (1)`)
}

const staticURL = `SELECT coalesce(static_url, '') FROM ap_article`

func TestAChangeOfZoneMovesNoPageAndHidesNone(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]string{
		"the path is stored":        `UPDATE ap_article SET static_url = NULL`,
		"only static_url has it":    `DELETE FROM presstime.copy`,
		"nothing has a note of it":  `UPDATE ap_article SET static_url = NULL; DELETE FROM presstime.copy`,
		"base_url has changed, too": `UPDATE ap_article SET static_url = 'https://former.example.com' || static_url; DELETE FROM presstime.copy`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "")
			s.publish(1, 2)
			s.drain(s.o)
			s.unseen(forget)
			var err error
			s.db.Zone, err = time.LoadLocation("Asia/Shanghai")
			must(t, err)
			s.enable(1, 0)
			s.drain(s.o)
			must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
			s.wantFiles("article/2024/03/09/2.html")
			s.want("/article/2024/03/09/2.html", `SELECT string_agg(static_url, ' ') FROM ap_article`)
			s.want("", pending)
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
			s := newSite(t, c.base)
			s.adopt(c.url)
			s.write(c.path)
			must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
			s.exec(`UPDATE wm_news SET title = 'Corrected', status = 4`)
			s.publishApproved()
			for _, enable := range []int{1, 0, 1} {
				s.enable(1, enable)
				s.drain(s.o)
				s.wantFiles(strings.Repeat(c.path, enable))
				s.want(strings.Repeat(c.url, enable), staticURL)
			}
			s.wantText(c.path, "Corrected")
			s.want("", pending)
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
			s := newSite(t, "")
			s.adopt("http://192.0.2.1:9000/leadnews/2021/06/09/1.html")
			s.write("leadnews/2021/06/09/1.html")
			s.exec(hide)
			s.drain(s.o)
			s.wantFiles("")
			s.want("", pending)
		})
	}
}

func TestAPageThatTheApplicationFinishesAfterTheTakedownGoesToo(t *testing.T) {
	s := newSite(t, "/www")
	s.adopt("")
	s.enable(1, 0)
	s.drain(s.o)
	s.write("late/1.html")
	s.exec(`UPDATE ap_article SET static_url = '/www/late/1.html'`)
	s.drain(s.o)
	s.wantFiles("")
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
			s := newSite(t, "https://news.example.com")
			mirror := siteIn(s.fixture, "mirror", "", nil)
			s.adopt(url)
			s.write(strings.Fields(others)...)
			must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
			s.want("https://news.example.com/article/2021/04/28/1.html", staticURL)
			s.enable(1, 0)
			s.drain(s.o)
			s.drain(mirror.o)
			s.wantFiles(others)
			s.want("", staticURL)
			s.exec(`SELECT presstime.retry('deliver:site')`)
			s.drain(s.o)
			s.want("1 site failed", stillPublic)
			s.want("true", `SELECT strpos(last_error, '`+url+`') > 0 FROM presstime.still_public`)

			s.want("1", `SELECT presstime.forget_addresses('`+url+`')`)
			s.drain(s.o)
			s.want("", stillPublic)
		})
	}
}

func TestASecondSinkCanRemoveWhatTheFirstCannotReach(t *testing.T) {
	const base, oldBase = "https://news.example.com", "https://old.example.com"
	s := newSite(t, base)
	s.adopt(oldBase + "/1.html")
	s.enable(1, 0)
	s.drain(s.o)
	s.want(oldBase+"/1.html", staticURL)
	wantFindings(t, s.o, "extra 1")

	old := siteIn(s.fixture, "old", oldBase, nil)
	old.write("1.html")
	sink, err := pages.New(pages.Config{Dir: s.dir, BaseURL: base})
	must(t, err)
	s.exec(`SELECT presstime.retry('deliver:site')`)
	s.drain(delivery.New(s.db, sink, delivery.Config{Definition: named("site"), StaticBase: new(base), OtherBases: &[]string{oldBase}}))
	s.want("1 old due", stillPublic)
	s.drain(old.o)
	old.wantFiles("")
	s.want("", pending)
}

func TestAPageInTheFolderThatTheSinkHadBeforeIsReportedAndLeft(t *testing.T) {
	before := newSite(t, "")
	before.publish(1, 1)
	before.drain(before.o)
	s := siteIn(before.fixture, "site", "", new(""))
	must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
	s.enable(1, 0)
	s.drain(s.o)
	s.wantFiles("")
	before.wantFiles("article/2024/03/09/1.html")
	s.want("true", `SELECT last_error LIKE '%file://`+before.dir+`/article/2024/03/09/1.html%' FROM presstime.still_public`)
	must(t, os.RemoveAll(filepath.Join(before.dir, "article")))
	s.exec(`SELECT presstime.retry('deliver:site')`)
	s.drain(s.o)
	s.want("", pending)
}

func TestAnAddressThatHasPassedToAnotherArticleIsLeftToIt(t *testing.T) {
	s := newSite(t, "/n")
	s.adopt("/n/budget.html")
	must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
	s.exec(`UPDATE ap_article SET static_url = '/n/budget-old.html';
	        INSERT INTO ap_article (id, title, static_url) VALUES (2, 'This year', '/n/budget.html'); INSERT INTO ap_article_config (article_id) VALUES (2)`)
	s.write("budget-old.html")
	for enable, want := range []string{"budget.html", "budget-old.html budget.html"} {
		s.enable(1, enable)
		s.drain(s.o)
		s.wantFiles(want)
		s.wantText("budget.html", "This year")
	}
	s.want("/n/budget-old.html", staticURL+` WHERE id = 1`)
}

func TestABaseWithNoHostKeepsAnAdoptedPageInItsPlace(t *testing.T) {
	s := newSite(t, "/leadnews")
	s.adopt("https://pages.example.com/leadnews/2021/06/09/1.html")
	s.write("2021/06/09/1.html")
	wantFindings(t, s.o, "stale 1")
	must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
	s.wantFiles("2021/06/09/1.html")
	s.want("/leadnews/2021/06/09/1.html", staticURL)
}

func TestAnArticleThatIsInsertedDownLosesItsPage(t *testing.T) {
	s := newSite(t, "/n")
	s.write("1.html")
	s.exec(`INSERT INTO ap_article_config (article_id, is_down) VALUES (1, 1); INSERT INTO ap_article (id, static_url) VALUES (1, '/n/1.html')`)
	s.want("1 site due", stillPublic)
	s.drain(s.o)
	s.wantFiles("")
}

func TestAResyncKnowsOfADeletedArticleThatIsOutOfReach(t *testing.T) {
	s := newSite(t, "https://news.example.com")
	s.adopt("https://old.example.com/1.html")
	s.exec(`DELETE FROM ap_article`)
	s.drain(s.o)
	wantFindings(t, s.o, "extra 1")
	var total engine.Result
	if must(t, s.o.Resync(t.Context(), total.Add)); total.Failed == 0 {
		t.Error("the resync refused nothing")
	}
}

func TestAChangeOfAddressHoldsUpNoTakedown(t *testing.T) {
	s := newSite(t, "")
	s.publish(1, 1)
	s.drain(s.o)
	application := s.db.MustBeginTx(t.Context(), nil)
	application.MustExec(`UPDATE ap_article SET static_url = '/1.html'`)
	s.exec(`SET LOCAL lock_timeout = '5s'; UPDATE wm_news SET enable = 0`)
	must(t, application.Commit())
}

package delivery_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/sink/pages"
)

// sharedSite has the articles 1, "Adopted", and 2, "Other", at these addresses.
func sharedSite(t *testing.T, path, first, second string) *site {
	s := siteIn(newFixture(t), "site", "/n", new("/n"))
	s.adopt(first)
	s.unseen(`INSERT INTO ap_article (id, title, static_url) VALUES (2, 'Other', '` + second + `'); INSERT INTO ap_article_config (article_id) VALUES (2)`)
	s.write(path)
	return s
}

const hideOther = `UPDATE ap_article_config SET is_down = 1 WHERE article_id = 2`

func TestAFileThatTwoArticlesNameGoesWithTheLast(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ path, first, second, hide string }{
		{"a.html", "/n/a.html", "/n/a.html", `UPDATE wm_news SET enable = 0`},
		{"a.html", "/n/a.html", "/n/a.html", `DELETE FROM ap_article WHERE id = 1`},
		{"1.html", "/n/1.html", "/n/1.html", `UPDATE ap_article SET static_url = NULL WHERE id = 1; UPDATE wm_news SET enable = 0`},
		{"图 A.html", "/n/图 A.html", " /n/%e5%9b%be%20A.html?from=app#top", `UPDATE wm_news SET enable = 0`},
	} {
		for _, known := range []string{"unknown", "resynced"} {
			t.Run(known+" "+c.second+" "+c.hide, func(t *testing.T) {
				s := sharedSite(t, c.path, c.first, c.second)
				if known == "resynced" {
					must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
					s.write(c.path)
				}
				s.exec(c.hide)
				s.drain(s.o)
				s.wantText(c.path, "<h1>Other</h1>")
				s.want("", pending)
				wantFindings(t, s.o, "")
				s.exec(hideOther)
				s.drain(s.o)
				s.wantFiles("")
				s.want("", pending)
			})
		}
	}
}

func TestASharedFileGoesWhicheverWayBothAreHidden(t *testing.T) {
	t.Parallel()
	for _, steps := range [][]string{{`UPDATE ap_article_config SET is_down = 1`}, {hideOther, `DELETE FROM ap_article WHERE id = 1`}} {
		s := sharedSite(t, "a.html", "/n/a.html", "/n/a.html")
		sink, err := pages.New(pages.Config{Dir: s.dir, BaseURL: "/n"})
		must(t, err)
		o := s.outbox("site", sink, nil) // so the hidden one keeps its static_url
		for _, step := range steps {
			s.exec(step)
			s.drain(o)
		}
		s.wantFiles("")
		s.want("", pending)
	}
}

func TestAFileOfTheSameNameElsewhereIsNotShared(t *testing.T) {
	t.Parallel()
	for _, second := range []string{"/n/b/a.html", "/n/A.html", "https://old.example.com/n/a.html"} {
		s := sharedSite(t, "a.html", "/n/a.html", second)
		s.enable(1, 0)
		s.drain(s.o)
		s.wantFiles("")
	}
}

func TestASharedFileFollowsAChangeOfTheOtherArticleDuringTheRemoval(t *testing.T) {
	t.Parallel()
	const showOther = `UPDATE ap_article_config SET is_down = 0 WHERE article_id = 2`
	for _, c := range []struct{ before, during, want string }{{showOther, hideOther, ""}, {hideOther, showOther, "a.html"}} {
		s := sharedSite(t, "a.html", "/n/a.html", "/n/a.html")
		sink, err := pages.New(pages.Config{Dir: s.dir, BaseURL: "/n"})
		must(t, err)
		beside := s.outbox("site", sink, nil)
		s.exec(c.before)
		s.drain(beside)
		s.enable(1, 0)
		s.deliverAll(delivery.New(s.db, interrupted{sink.(pagesSink), map[string]func(){"send": func() {
			s.exec(c.during)
			s.drain(beside)
		}}}, delivery.Config{Definition: named("site")}))
		s.wantFiles(c.want)
	}
}

func TestASharedFileGoesIfTheOtherArticleCannotBeRendered(t *testing.T) {
	t.Parallel()
	s, template := sharedSite(t, "a.html", "/n/a.html", "/n/a.html"), filepath.Join(t.TempDir(), "own.html")
	must(t, os.WriteFile(template, []byte(`{{if eq .Title "Other"}}{{index .Covers 9}}{{end}}`), 0o600))
	sink, err := pages.New(pages.Config{Dir: s.dir, BaseURL: "/n", Template: template})
	must(t, err)
	s.enable(1, 0)
	s.deliverAll(s.outbox("site", sink, nil))
	s.wantFiles("")
}

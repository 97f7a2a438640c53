package sinktest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/sink/pages"
)

// Site is a folder of pages, with its outbox.
type Site struct {
	*Fixture

	Dir string
	Out *delivery.Outbox
}

// NewSite is for a test that runs beside others.
func NewSite(t *testing.T, base string) *Site { return SiteIn(Parallel(t), "site", base, true) }

// SiteIn adds a folder to a fixture.
func SiteIn(f *Fixture, name, base string, setsStaticURL bool) *Site {
	s := &Site{Fixture: f, Dir: f.T.TempDir()}
	sink, err := pages.New(pages.Config{Dir: s.Dir, BaseURL: base})
	Must(f.T, err)
	if setsStaticURL {
		s.Out = f.SiteOutbox(name, sink, base)
	} else {
		s.Out = f.Outbox(name, sink)
	}
	return s
}

// Write adds files as another program would.
func (s *Site) Write(paths ...string) {
	for _, path := range paths {
		Must(s.T, os.MkdirAll(filepath.Dir(filepath.Join(s.Dir, path)), 0o755))
		Must(s.T, os.WriteFile(filepath.Join(s.Dir, path), []byte("Another program's"), 0o600))
	}
}

// WantFiles fails the test unless the folder has these files, and its mark.
func (s *Site) WantFiles(want string) {
	s.T.Helper()
	var files []string
	Must(s.T, fs.WalkDir(os.DirFS(s.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !isMark(path) {
			files = append(files, path)
		}
		return err
	}))
	if got := strings.Join(files, " "); got != want {
		s.T.Errorf("the files are %q, want %q", got, want)
	}
}

// WantText fails the test unless a page has the text.
func (s *Site) WantText(path, text string) {
	s.T.Helper()
	if page, err := os.ReadFile(filepath.Join(s.Dir, path)); !strings.Contains(string(page), text) {
		s.T.Errorf("%s lacks %q: %v", path, text, err)
	}
}

// Adopt adds the article 1 as another program published it.
func (s *Site) Adopt(staticURL string) {
	s.Unseen(`INSERT INTO wm_news (id, user_id, channel_id, title, status, article_id, publish_time) VALUES (1, 7, 3, 'Adopted', 9, 1, '2021-04-28Z');
	          INSERT INTO ap_article (id, title, publish_time, static_url) VALUES (1, 'Adopted', '2021-04-28Z', '` + staticURL + `');
	          INSERT INTO ap_article_config (article_id) VALUES (1)`)
}

// StaticURL is a query for that column.
const StaticURL = `SELECT coalesce(static_url, '') FROM ap_article`

// FolderDestination is a folder of pages.
func FolderDestination(t *testing.T) Destination {
	dir := filepath.Join(t.TempDir(), "site")
	Must(t, os.Mkdir(dir, 0o755))
	return Destination{
		Sink: func() delivery.Sink { return FolderSink(t, dir) },
		Live: func() map[int64]string { return PagesIn(t, dir) },
		Stop: func() {
			Must(t, os.Rename(dir, dir+".away"))
			Must(t, os.WriteFile(dir, nil, 0o600))
		},
		Restart: func() {
			Must(t, os.Remove(dir))
			Must(t, os.Rename(dir+".away", dir))
		},
	}
}

// FolderSink is a pages sink with the built-in template.
func FolderSink(t *testing.T, dir string) delivery.Sink {
	sink, err := pages.New(pages.Config{Dir: dir})
	Must(t, err)
	return sink
}

// PagesIn returns the titles in a folder. It fails the test on any file that is no page, or a second page of an article.
func PagesIn(t *testing.T, dir string) map[int64]string {
	live := map[int64]string{}
	Must(t, os.MkdirAll(dir, 0o755))
	Must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || isMark(path) {
			return err
		}
		html, err := os.ReadFile(filepath.Join(dir, path))
		NotePage(t, live, path, html)
		return err
	}))
	return live
}

func isMark(path string) bool { return strings.HasPrefix(path, ".presstime-") }

var (
	pagePath = regexp.MustCompile(`^article/\d{4}/\d\d/\d\d/(\d+)\.html$`)
	headline = regexp.MustCompile(`<h1>(.*)</h1>`)
)

// NotePage adds the title of a page to live.
func NotePage(t *testing.T, live map[int64]string, path string, html []byte) {
	name, title := pagePath.FindStringSubmatch(path), headline.FindSubmatch(html)
	if name == nil || title == nil {
		t.Fatalf("%s is no page", path)
	}
	id, err := strconv.ParseInt(name[1], 10, 64)
	Must(t, err)
	if _, twice := live[id]; twice {
		t.Fatalf("%s is a second page of its article", path)
	}
	live[id] = string(title[1])
}

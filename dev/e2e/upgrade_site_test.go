package e2e

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// The dumps that released programs made. testdata/upgrade/make-dumps.sh shows what each has in it.
const (
	version11           = "version11"
	version18           = "version18"
	version18NoArticles = "version18-no-articles"
)

func fromEachOldVersion(t *testing.T, test func(t *testing.T, dump string)) {
	t.Parallel()
	for _, dump := range []string{version11, version18} {
		t.Run(dump, func(t *testing.T) {
			t.Parallel()
			test(t, dump)
		})
	}
}

// restore loads a dump as the user of the URL, and returns the folder that it has for the site.
func (in *installation) restore(dump, url string) (site string) {
	in.t.Helper()
	file, err := os.Open("testdata/upgrade/" + dump + ".sql.gz")
	must(in.t, err)
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	must(in.t, err)
	script, err := io.ReadAll(unzipped)
	must(in.t, err)

	granting.Lock()
	_, err = in.db.Exec(`DO $$ BEGIN CREATE ROLE presstime_poller; CREATE ROLE presstime_api; CREATE ROLE presstime_reader; EXCEPTION WHEN duplicate_object THEN END $$`)
	granting.Unlock()
	must(in.t, err)

	site = in.t.TempDir()
	db := pgtest.Open(in.t, url) // of its own, as a dump changes the session's settings
	_, err = db.Exec(strings.ReplaceAll(string(script), "/tmp/presstime-upgrade", site))
	must(in.t, err)
	must(in.t, db.Close())
	return site
}

// asInPlace undoes what a restore changes, so that the database is the one that the old version worked on.
const asInPlace = `
	UPDATE presstime.failure SET row_version = (SELECT xmin FROM presstime.schema_version LIMIT 1) WHERE row_version <> '0';
	DO $$ BEGIN
	  IF to_regprocedure('presstime.database_identity()') IS NOT NULL THEN
	    UPDATE presstime.origin SET database = presstime.database_identity();
	  END IF;
	END $$`

// newOldInstallation is not migrated yet. Its programs have the rights of the owner, and no configuration.
func newOldInstallation(t *testing.T, dump string) (in *installation, site string) {
	t.Helper()
	in = newEmptyInstallation(t)
	site = in.restore(dump, in.url)
	in.exec(asInPlace)
	return in, site
}

// oldSite is an old installation with its configuration, its pages and its webhook's receiver. Its programs
// have only the grants of that release, and park a job at its first failure.
type oldSite struct {
	*installation

	urls  map[string]string // by role
	pages string

	mu       sync.Mutex
	received []string // the ids that the webhook has been sent
}

func newOldSite(t *testing.T, dump string) *oldSite {
	t.Helper()
	in, site := newOldInstallation(t, dump)
	s := &oldSite{installation: in, urls: in.addUsers(), pages: filepath.Join(site, "pages")}

	must(t, os.WriteFile(filepath.Join(site, "page.html"), []byte("{{.Title}}"), 0o600))
	var pages []struct{ Path, Title string }
	must(t, in.db.Select(&pages, `SELECT substring(static_url FROM '/article/.*') AS path, title FROM ap_article WHERE static_url IS NOT NULL`))
	for _, page := range pages {
		must(t, os.MkdirAll(filepath.Dir(s.pages+page.Path), 0o700))
		must(t, os.WriteFile(s.pages+page.Path, []byte(page.Title), 0o600))
	}

	partner := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.received = append(s.received, r.Header.Get("Webhook-Id"))
	}))
	t.Cleanup(partner.Close)
	in.configure(readFile(t, "testdata/upgrade/"+dump+".yaml"))
	in.env = append(in.env, "SITE="+site, "PARTNER="+partner.URL,
		"PRESSTIME_DATABASE_URL="+s.urls["poller"], "PRESSTIME_MAX_ATTEMPTS=1", "PRESSTIME_RETENTION=36500d")
	return s
}

func (s *oldSite) migrate(args ...string) {
	s.t.Helper()
	s.poller(append([]string{"migrate", "--database-url", s.url}, args...)...)
}

// resume ends the pauses that the dumps have.
func (s *oldSite) resume() {
	s.exec(`SELECT presstime.resume('publish'), presstime.resume('takedown')`)
}

func (s *oldSite) receivedIDs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.received))
}

// pageTitles lists the text of every page, in order.
func (s *oldSite) pageTitles() string {
	s.t.Helper()
	var titles []string
	for _, file := range pageFiles(s.t, s.pages) {
		titles = append(titles, readFile(s.t, file))
	}
	slices.Sort(titles)
	return strings.Join(titles, ", ")
}

// wantPagesOf checks which of the articles with these titles have a page. Both are lists as pageTitles gives them.
func (s *oldSite) wantPagesOf(titles, want string) {
	s.t.Helper()
	got := slices.DeleteFunc(strings.Split(s.pageTitles(), ", "), func(title string) bool { return !slices.Contains(strings.Split(titles, ", "), title) })
	if strings.Join(got, ", ") != want {
		s.t.Errorf("of %s there are pages for %q, want %s", titles, got, want)
	}
}

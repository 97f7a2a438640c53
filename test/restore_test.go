package test

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/devstack"
	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

// newsSite has pages, and a receiver of events that fails the test for any that the manual would have it drop.
type newsSite struct {
	*installation

	pages, work string

	mu       sync.Mutex
	ids      map[string]bool
	versions map[string]int32 // by article
}

func newNewsSite(in *installation) *newsSite {
	s := &newsSite{installation: in, pages: in.t.TempDir(), work: in.t.TempDir(), ids: map[string]bool{}, versions: map[string]int32{}}
	s.poller("migrate")
	s.addDesk()
	s.configure("sinks:\n  " + folderSink("site", s.pages, "") + "\n  " + webhookSink(in.t, s.receive))
	return s
}

func (s *newsSite) receive(_ http.ResponseWriter, r *http.Request) {
	var event struct {
		Type string
		Data struct {
			ArticleID int32 `json:"articleId,string"`
			Version   int32
		}
	}
	err := json.NewDecoder(r.Body).Decode(&event)
	s.mu.Lock()
	defer s.mu.Unlock()
	id, article := r.Header.Get("Webhook-Id"), strconv.Itoa(int(event.Data.ArticleID))
	if err != nil || s.ids[id] || event.Data.Version <= s.versions[article] {
		s.t.Errorf("%s repeats an id or a version: %+v, after version %d: %v", id, event, s.versions[article], err)
	}
	s.ids[id], s.versions[article] = true, event.Data.Version
}

func (s *newsSite) resumeSinks() {
	s.exec(`SELECT presstime.resume('deliver:site'), presstime.resume('deliver:partner')`)
}

// workADay publishes 60 articles, and changes one that the backup has.
func (s *newsSite) workADay() {
	s.t.Helper()
	s.exec(`UPDATE wm_news SET enable = 0 WHERE title = 'First'; UPDATE wm_news SET enable = 1 WHERE title = 'First'`)
	s.approve(60, 0)
	wantText(s.t, s.poller("once"), "deliver:partner: 62 done")
	s.exec(`UPDATE wm_news SET enable = 0 WHERE id = (SELECT max(id) FROM wm_news)`)
	s.expect("2", `SELECT data->'version' FROM presstime.event ORDER BY id DESC LIMIT 1`)
	s.poller("once")
}

func (s *newsSite) add(title, after string) {
	s.exec(`INSERT INTO wm_news (user_id, channel_id, status, title, publish_time) VALUES (1, 1, 4, $1, now() + $2::interval)`, title, after)
}

func (s *newsSite) wantPages(n int) {
	s.t.Helper()
	if files := pageFiles(s.t, s.pages); len(files) != n {
		s.t.Errorf("there are %d pages, want %d", len(files), n)
	}
}

func (s *newsSite) shell(script string) string {
	s.t.Helper()
	path := "PATH=" + filepath.Dir(binary(s.t, "poller")) + ":" + os.Getenv("PATH")
	return runToEnd(s.t, devstack.Command{Path: "bash", Args: []string{"-ec", "cd '" + s.work + "'\n" + script}, Env: append(s.env, path)})
}

// manual returns the commands of the manual's procedure: the backup, and each step of the restore.
func manual(t *testing.T) (blocks []string) {
	_, section, _ := strings.Cut(readFile(t, "../docs/operations.md"), "\n## Backup and restore\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(strings.ReplaceAll(section, "\n   ", "\n"), -1) {
		blocks = append(blocks, block[1])
	}
	if len(blocks) != 5 {
		t.Fatalf("the procedure has %d blocks of commands", len(blocks))
	}
	return blocks
}

func TestTheRestoreProcedureBringsNothingBackUp(t *testing.T) {
	t.Parallel()
	s, steps := newNewsSite(newEmptyInstallation(t)), manual(t)
	for _, title := range []string{"Stays", "Taken down", "Deleted"} {
		s.add(title, "0")
	}
	s.poller("once")
	s.add("Published and taken down", "0")
	s.add("Next week", "7 days")
	s.shell(steps[0])

	s.add("Lost", "0")
	s.poller("once")
	s.exec(`UPDATE wm_news SET enable = 0 WHERE title ILIKE '%taken down'; DELETE FROM ap_article WHERE title = 'Deleted'`)
	s.poller("once")
	s.wantPages(2)

	s.connect(dbtest.EmptyURL(t))
	s.shell(steps[1])
	s.expect("true", `SELECT nextval('wm_news_id_seq') > 1000000005`)
	wantText(t, s.shell(steps[2]), "site: 2 missing, 0 stale, 1 extra")
	s.wantPages(2)
	wantText(t, s.shell(steps[3]), "Taken down", "Deleted", "Published and taken down", "(3 rows)")
	wantText(t, s.shell(steps[4]), "1 removed")
	s.poller("once")
	s.wantPages(1)
	s.expect("Stays", `SELECT string_agg(title, ', ') FROM ap_article JOIN presstime.visible_articles USING (id)`)
	s.expect("1", `SELECT enable FROM wm_news WHERE title = 'Next week'`)
}

func TestARestoreUsesNoIDOrVersionAgain(t *testing.T) {
	t.Parallel()
	s, steps := newNewsSite(newEmptyInstallation(t)), manual(t)
	s.add("First", "0")
	s.poller("once")
	s.shell(steps[0])
	s.workADay()

	s.shell(`pg_restore --clean --dbname="$PRESSTIME_DATABASE_URL" presstime.dump`) // over its own database
	s.expect("deliver:partner deliver:site", pausedSinks)
	s.resumeSinks()
	s.workADay()
	// Versions follow the clock, which the day's changes must not have outrun.
	s.await("true", `SELECT 4 * extract(epoch FROM now() - '2025-01-01Z') > max(version) + 1 FROM presstime.article`)
	s.connect(dbtest.EmptyURL(t))
	s.shell(`pg_restore --dbname="$PRESSTIME_DATABASE_URL" presstime.dump`)
	s.resumeSinks()
	s.workADay()
	s.wantPages(1 + 3*59)
}

// startServer runs a PostgreSQL on a data folder, which may be a standby's.
func startServer(t *testing.T, dir string) *devstack.Postgres {
	t.Helper()
	if os.Geteuid() == 0 {
		const nobody = 65534
		must(t, filepath.WalkDir(filepath.Dir(dir), func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
	}
	server, err := devstack.StartPostgres(t.Context(), devstack.PostgresOptions{Dir: dir})
	must(t, err)
	t.Cleanup(func() { must(t, server.Stop()) })
	return server
}

func dataFolder(t *testing.T) string {
	dir, err := devstack.NewTempDir()
	must(t, err)
	t.Cleanup(func() { must(t, dir.Remove()) })
	return filepath.Join(dir.Path, "data")
}

func TestThePromotionOfALaggingStandbyUsesNoIDOrVersionAgain(t *testing.T) {
	t.Parallel()
	in, standbyData := &installation{t: t}, dataFolder(t)
	in.connect(startServer(t, dataFolder(t)).URL("postgres"))
	s := newNewsSite(in)
	s.add("First", "0")
	s.poller("once")
	s.shell(`pg_basebackup --dbname="$PRESSTIME_DATABASE_URL" --checkpoint=fast --no-sync --pgdata='` + standbyData + `'; touch '` + standbyData + `/standby.signal'`)
	standby := startServer(t, standbyData)
	s.workADay()

	s.connect(standby.URL("postgres"))
	s.expect("true", `SELECT pg_promote()`)
	s.exec(`INSERT INTO ap_article (title) VALUES ('Of the application')`)
	s.expect("true", `SELECT max(id) > 1000000060 FROM ap_article`)
	s.workADay()
	s.wantPages(1 + 2*59)
}

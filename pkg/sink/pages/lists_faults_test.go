package pages_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
	"github.com/presstime/presstime/pkg/sink/pages"
)

func (s *listSite) write(path, text string) {
	must(s.T, os.WriteFile(filepath.Join(s.cfg.Dir, path), []byte(text), 0o600))
}

// wantParked fails the test unless the removal of an article is parked with an error that names, of some files, just those in want.
func (s *listSite) wantParked(article int, want string) {
	s.T.Helper()
	s.Want(fmt.Sprint(article, " site failed"), sinktest.StillPublic)
	cause := pgtest.Get[string](s.T, s.DB, `SELECT coalesce(min(last_error), '') FROM presstime.still_public`)
	for path := range strings.FieldsSeq(fmt.Sprintf("%s %d.html", everyList, article)) {
		if strings.Contains(cause, "/"+path) != strings.Contains(" "+want, " "+path) {
			s.T.Errorf("the error should name %s: %s", want, cause)
		}
	}
}

func (s *listSite) retry() {
	s.Exec(`SELECT presstime.retry('deliver:site')`)
	s.Drain(s.out)
}

func TestListsThatTheDatabaseHasForgottenAreFound(t *testing.T) {
	testForgottenLists(newListSite(t).open())
}

func testForgottenLists(s *listSite) {
	const forget = `DELETE FROM presstime.listing; UPDATE wm_news SET enable = 0 WHERE id = `
	s.Publish(1, 3)
	s.change(`UPDATE ap_article SET channel_id = 5 WHERE id = 1`)
	s.wantLists("channel/5.html", "1")
	s.Exec(forget + "1")
	s.open().DeliverAll(s.out)
	s.wantNoFiles("channel/5.html")
	s.wantLists(everyList, "3 2")

	s.Exec(forget + "2")
	s.cfg.Lists = false
	s.open().DeliverAll(s.out)
	const want = "[extra 3.html extra sitemap-channels.xml extra feed.xml extra index.html extra sitemap.xml extra sitemap-1.xml]"
	var found []string
	note := func(f delivery.Finding) {
		if f.IsList {
			found = append(found, string(f.Fault)+" "+filepath.Base(f.Address))
		}
	}
	if must(s.T, s.out.Inspect(s.T.Context(), note)); fmt.Sprint(found) != want {
		s.T.Errorf("a dry run finds %v", found)
	}
	found = nil
	if must(s.T, s.out.Prune(s.T.Context(), note, func(engine.Result) {})); fmt.Sprint(found) != want {
		s.T.Errorf("a prune removes %v", found)
	}
	s.wantNoFiles(everyList + " sitemap.xml sitemap-channels.xml")
}

func TestANewSinkWithoutListsRemovesThoseInItsFolder(t *testing.T) {
	s := newListSite(t).open()
	s.Publish(1, 1)
	s.DeliverAll(s.out)
	s.write("channel/03.html", s.read("channel/3.html")) // no list has that path
	s.write("channel/4.html", "Another program's")
	s.Exec(`SELECT presstime.forget('deliver:site', force => true)`)
	s.cfg.Lists = false
	s.open().change(`UPDATE wm_news SET enable = 0`)
	s.wantNoFiles(everyList + " sitemap.xml sitemap-channels.xml")
	s.wantLists("channel/03.html", "1")
	s.wantText("channel/4.html", "Another program's", true)
}

func TestAKeyThatMayReadOnlyPagesFindsNoLists(t *testing.T) {
	for code, fails := range map[string]bool{"AccessDenied": false, "SignatureDoesNotMatch": true} {
		sink, err := pages.New(pages.Config{S3: &pages.S3{
			Endpoint: sinktest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, "<Error><Code>"+code+"</Code></Error>", http.StatusForbidden)
			}),
			Region: "r", Bucket: "site", AccessKey: "a", SecretKey: "s",
		}})
		must(t, err)
		if found, err := sink.(delivery.Lister).FindLists(t.Context(), delivery.Folders{}); len(found) > 0 || (err != nil) != fails {
			t.Errorf("%s gives %v, %v", code, found, err)
		}
	}
}

func TestAnArticleIsStillPublicWhileTheListsOfAFormerFolderHaveIt(t *testing.T) {
	s := newListSite(t).open()
	s.Publish(1, 2)
	s.DeliverAll(s.out)
	old := s.cfg.Dir

	s.cfg.Dir = filepath.Join(t.TempDir(), "alias")
	must(t, os.Symlink(old, s.cfg.Dir))
	s.open().Enable(2, 0)
	s.Drain(s.out)
	s.Want("", sinktest.StillPublic)

	must(t, os.Remove(s.cfg.Dir))
	s.cfg.Dir = t.TempDir()
	s.open().DeliverAll(s.out)
	s.Enable(1, 0)
	s.Drain(s.out)
	s.wantParked(1, everyList+" 1.html")
	must(t, os.Remove(filepath.Join(old, "article/2024/03/09/1.html")))
	s.retry()
	s.wantParked(1, everyList)
	must(t, os.RemoveAll(old))
	s.retry()
	s.Want("", sinktest.StillPublic)
}

func TestAnArticleIsStillPublicWhileAListWithoutASignatureHasIt(t *testing.T) {
	s := newListSite(t).open()
	s.Publish(1, 1)
	s.DeliverAll(s.out)
	for _, path := range []string{"index.html", "channel/3.html"} {
		minified, _, _ := strings.Cut(s.read(path), "<!-- Presstime")
		s.write(path, strings.ReplaceAll(minified, listBase, ""))
	}
	s.Publish(2, 2)
	s.Drain(s.out)
	s.Enable(2, 0) // which they never had
	s.Drain(s.out)
	s.Want("", sinktest.StillPublic)

	s.Enable(1, 0) // the last of its channel
	s.Drain(s.out)
	s.wantParked(1, "index.html channel/3.html")
	s.wantNoFiles("article/2024/03/09/1.html")
	s.Want("0", `SELECT count(static_url) FROM ap_article`)

	s.write("channel/3.html", "Closed")
	must(t, os.Remove(filepath.Join(s.cfg.Dir, "index.html")))
	s.retry()
	s.Want("", sinktest.Pending)
	s.wantLists("index.html", "")
}

func TestArticlesGoOnBesideAListThatCannotBeWritten(t *testing.T) {
	s := newListSite(t).open()
	s.write("channel", "hi")
	for id := 1; id <= 2; id++ {
		s.Publish(id, id)
		s.Drain(s.out)
	}
	s.Want("2", `SELECT count(static_url) FROM ap_article`)
	s.Want("deliver:site failed 1 channel/3.html cannot be written, as a file has the name of its folder: move that away", sinktest.Pending)
	must(t, os.Remove(filepath.Join(s.cfg.Dir, "channel")))
	s.retry()
	s.wantLists(everyList, "2 1")

	s.sink.before = func(path string) error {
		if path == "channel/3.html" {
			return errors.New("permission denied")
		}
		return nil
	}
	for id := 3; id <= 12; id++ {
		s.Publish(id, id)
		s.Drain(s.out)
		s.Want(fmt.Sprint(id), `SELECT count(static_url) FROM ap_article`)
	}
	s.Want("write channel/3.html: permission denied", `SELECT string_agg(last_error, '; ') FROM presstime.delivery`)
	s.open().DeliverAll(s.out)
	s.wantLists(everyList, "12 11 10 9 8 7 6 5 4 3 2 1")
}

func TestATakedownTouchesNoTableOfListsUnlessTheSinkHasHadThem(t *testing.T) {
	s := newListSite(t)
	s.cfg.Lists = false
	s.open().Publish(1, 1)
	s.DeliverAll(s.out)
	s.Exec(`ALTER TABLE presstime.list_entry RENAME TO away`)
	s.Enable(1, 0)
	s.Drain(s.out)
	s.Want("", sinktest.Pending)
}

// The dates move in place of the clock, unseen.
func TestAListKeepsAnArticleThatOnlyTheClockHidesUntilAResync(t *testing.T) {
	s := newListSite(t).open()
	s.Publish(1, 2)
	s.DeliverAll(s.out)
	s.Unseen(`UPDATE ap_article SET publish_time = '2090-01-01Z'; -- the second as by an editor, whose delivery has yet to come
	          UPDATE presstime.list_entry SET dated = '2090-01-01Z' WHERE article_id = 1`)
	s.Publish(3, 3)
	s.DeliverAll(s.out)
	s.wantLists("sitemap-1.xml", "3 1")

	must(t, s.out.Resync(t.Context(), func(engine.Result) {}))
	s.DeliverAll(s.out)
	s.wantLists(everyList, "3")
	s.wantNoFiles("article/2024/03/09/1.html")
}

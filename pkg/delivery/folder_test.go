package delivery_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
)

const page1, page2 = "article/2024/03/09/1.html", "article/2024/03/09/2.html"

func isMark(path string) bool { return strings.HasPrefix(path, ".presstime-") }

// unmount takes the site's folder away, and leaves nothing at its path. mount puts it back, in place of whatever is there.
func (s *site) unmount() (away string, mount func()) {
	away = filepath.Join(s.t.TempDir(), "volume")
	must(s.t, os.Rename(s.dir, away))
	return away, func() {
		must(s.t, os.RemoveAll(s.dir))
		must(s.t, os.Rename(away, s.dir))
	}
}

// replica is another process's outbox for the site, under a name.
func (s *site) replica(name string) *delivery.Outbox {
	return s.outbox(name, folderSink(s.t, s.dir), new(""))
}

func (s *site) resync() (adopted string) {
	s.t.Helper()
	o := s.replica("site")
	adopted, err := o.AdoptFolder(s.t.Context())
	must(s.t, err)
	must(s.t, o.Resync(s.t.Context(), func(engine.Result) {}))
	return adopted
}

func (s *site) wantWrongFolder(o *delivery.Outbox) {
	s.t.Helper()
	s.endBackoff()
	remedy := "`poller resync " + o.Info().Kind.Name() + "`"
	if result := s.drain(o); result.Done+result.Failed > 0 || result.Outage == nil || !strings.Contains(result.Outage.Error(), remedy) {
		s.t.Errorf("%d were done and %d failed, and the outage is %v", result.Done, result.Failed, result.Outage)
	}
}

// listing has every name in and below a folder, and is empty if there is none.
func listing(dir string) (names string) {
	_ = filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if err == nil {
			names += path + "\n"
		}
		return nil
	})
	return names
}

func TestAnotherFolderIsAnOutageUntilTheSinksOwnReturns(t *testing.T) {
	t.Parallel()
	for name, replace := range map[string]func(s *site, backup string){
		"nothing":              func(*site, string) {},
		"an empty mount point": func(s *site, _ string) { must(s.t, os.Mkdir(s.dir, 0o755)) },
		"another volume":       func(s *site, _ string) { s.write(page1) },
		"an older copy":        func(s *site, backup string) { must(s.t, os.Rename(backup, s.dir)) },
		"another installation's": func(s *site, _ string) {
			s.drain(newFixture(s.t).outbox("site", folderSink(s.t, s.dir), nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, backup := newSite(t, ""), filepath.Join(t.TempDir(), "backup")
			s.drain(s.o)
			must(t, os.CopyFS(backup, os.DirFS(s.dir)))
			s.publish(1, 1)
			s.drain(s.o)
			_, mount := s.unmount()
			replace(s, backup)
			before := listing(s.dir)
			s.wantWrongFolder(s.replica("site")) // with nothing to send

			s.enable(1, 0)
			s.publish(2, 2)
			s.wantWrongFolder(s.o)
			must(t, s.o.Inspect(t.Context(), func(delivery.Finding) {}))
			if _, err := s.o.Check(t.Context()); err == nil {
				t.Error("the check passed")
			}
			s.wantWrongFolder(s.replica("site"))
			s.want("1 site retrying", stillPublic)
			s.want("true", `SELECT last_error LIKE '%poller resync site%' FROM presstime.still_public`)
			s.want("", staticURL+` WHERE id = 2`)
			if after := listing(s.dir); after != before {
				t.Errorf("the other folder had\n%sand has\n%s", before, after)
			}

			mount()
			s.deliverAll(s.o)
			s.wantFiles(page2)
			must(t, s.drain(s.o).Outage)
		})
	}
}

func TestAResyncAdoptsAFolderAndTheFormerIsThenAnother(t *testing.T) {
	s := newSite(t, "")
	s.publish(1, 2)
	s.drain(s.o)
	if adopted := s.resync(); adopted != "" {
		t.Errorf("its own folder %s was adopted", adopted)
	}
	_, mount := s.unmount()
	s.enable(1, 0)
	s.wantWrongFolder(s.o)

	s.exec(`SELECT presstime.pause('deliver:site'); UPDATE presstime.delivery SET next_attempt_at = now() + interval '1 hour'`)
	if _, err := s.replica("site").AdoptFolder(t.Context()); err == nil || listing(s.dir) != "" {
		t.Errorf("a paused sink gives %v, and has made %s", err, listing(s.dir))
	}
	s.exec(`SELECT presstime.resume('deliver:site')`)
	if adopted := s.resync(); adopted != s.dir {
		t.Errorf("adopted %q", adopted)
	}
	s.wantFiles(page2)
	s.want("", pending)
	must(t, s.drain(s.o).Outage)

	mount()
	s.wantWrongFolder(s.replica("site"))
	_, err := s.replica("site").AdoptFolder(t.Context()) // and is cut short
	must(t, err)
	s.want("1 site due", stillPublic)
	s.drain(s.o)
	s.wantFiles(page2)
}

func TestAFolderMayMoveToAnotherVolumeWhole(t *testing.T) {
	s := newSite(t, "")
	s.publish(1, 2)
	s.drain(s.o)
	away, mount := s.unmount()
	must(t, os.CopyFS(s.dir, os.DirFS(away)))
	s.enable(1, 0)
	s.drain(s.o)
	s.wantFiles(page2)
	mount()
	s.wantWrongFolder(s.replica("site"))
}

// pagesSink is all that a pages sink is to its outbox.
type pagesSink interface {
	delivery.Sink
	Folder() delivery.Folder
	Locate(context.Context, []delivery.Item) []error
	Compare(context.Context, []article.Article) ([]delivery.Finding, error)
	List(context.Context, func(delivery.Entry) error) error
}

// interrupted is a pages sink to which something happens at a step of its first batch.
type interrupted struct {
	pagesSink

	steps map[string]func()
}

func (s interrupted) at(step string) {
	if happen := s.steps[step]; happen != nil {
		delete(s.steps, step)
		happen()
	}
}

func (s interrupted) Locate(ctx context.Context, items []delivery.Item) []error {
	s.at("locate")
	defer s.at("located")
	return s.pagesSink.Locate(ctx, items)
}

func (s interrupted) Send(ctx context.Context, items []delivery.Item) []error {
	s.at("send")
	defer s.at("sent")
	return s.pagesSink.Send(ctx, items)
}

func TestAMountThatDropsDuringABatchHasNothingCounted(t *testing.T) {
	t.Parallel()
	for _, steps := range []string{"locate never", "locate located", "send never", "send sent", "sent never"} {
		t.Run(steps, func(t *testing.T) {
			s := newSite(t, "")
			s.adopt("http://192.0.2.1/old/1.html")
			s.write("old/1.html")
			s.enable(1, 0)
			var mount func()
			drops, returns, _ := strings.Cut(steps, " ")
			s.wantWrongFolder(s.outbox("site", interrupted{folderSink(t, s.dir).(pagesSink), map[string]func(){
				drops: func() {
					_, mount = s.unmount()
					must(t, os.Mkdir(s.dir, 0o755))
				},
				returns: func() { mount() },
			}}, new("")))
			s.want("1 site retrying", stillPublic)
			if returns == "never" {
				must(t, os.Remove(s.dir)) // which shows that it is empty
				mount()
			}
			s.deliverAll(s.o)
			s.wantFiles("")
		})
	}
}

func TestTwoSinksShareAFolder(t *testing.T) {
	s := newSite(t, "")
	other := s.outbox("other", folderSink(t, s.dir), nil)
	s.publish(1, 2)
	s.deliverAll(s.o)
	s.deliverAll(other)
	s.resync()
	s.enable(1, 0)
	s.deliverAll(other)
	s.deliverAll(s.o)
	s.wantFiles(page2)

	s.unmount()
	s.resync()
	s.enable(2, 0)
	s.deliverAll(s.o)
	s.wantWrongFolder(other)
}

func TestARenamedSinkKeepsItsFolderAndAForgottenOneDoesNot(t *testing.T) {
	s := newSite(t, "")
	s.drain(s.o)
	s.unmount()
	s.exec(`SELECT presstime.rename_kind('deliver:site', 'deliver:web')`)
	s.wantWrongFolder(s.replica("web"))
	s.exec(`SELECT presstime.forget('deliver:web')`)
	must(t, s.drain(s.replica("web")).Outage)
}

func TestReplicasThatStartAtOnceAgreeOnOneMark(t *testing.T) {
	s := newSite(t, "")
	replicas := []*delivery.Outbox{s.o, s.replica("site"), s.replica("site"), s.replica("site")}
	s.publish(1, 600)
	var group sync.WaitGroup
	for _, o := range replicas {
		group.Go(func() {
			for range 3 {
				if result, err := o.Pass(t.Context(), engine.Pass{}); err != nil || result.Outage != nil {
					t.Error(errors.Join(err, result.Outage))
				}
			}
		})
	}
	group.Wait()
	s.deliverAll(s.o)
	if marks := strings.Count(listing(s.dir), ".presstime-"); marks != 1 {
		t.Errorf("there are %d marks", marks)
	}
}

func TestARelativeDirMustLeadToTheSameFolderFromEveryReplica(t *testing.T) {
	f := newFixture(t)
	from := func(dir string) *delivery.Outbox {
		t.Chdir(dir)
		return f.outbox("site", folderSink(t, "./pages"), nil)
	}
	s := &site{fixture: f, o: from(t.TempDir())}
	s.publish(1, 1)
	s.deliverAll(s.o)
	s.enable(1, 0)
	s.wantWrongFolder(from(t.TempDir()))
	s.deliverAll(s.o)
}

func TestAFormerFolderThatIsAwayMayStillHaveThePage(t *testing.T) {
	t.Parallel()
	for _, upgrade := range []string{`SELECT`, `DELETE FROM presstime.folder`} {
		t.Run(upgrade, func(t *testing.T) {
			before := newSite(t, "")
			before.publish(1, 2)
			before.drain(before.o)
			before.exec(upgrade)
			s := siteIn(before.fixture, "site", "", new(""))
			_, mount := before.unmount()
			s.enable(1, 0)
			s.drain(s.o)
			must(t, os.Mkdir(before.dir, 0o755))
			s.enable(2, 0)
			s.drain(s.o)
			s.want("1 site failed, 2 site failed", stillPublic)

			mount()
			must(t, os.Remove(filepath.Join(before.dir, page1)))
			s.exec(`SELECT presstime.retry('deliver:site')`)
			s.drain(s.o)
			s.want("2 site failed", stillPublic)
			s.exec(`SELECT presstime.forget_addresses('file://` + before.dir + `/')`)
			s.drain(s.o)
			s.want("", stillPublic)
		})
	}
}

func TestForgetRefusesASinkThatStillHasCopies(t *testing.T) {
	s := newSite(t, "")
	refused := func(want string) {
		t.Helper()
		if _, err := s.db.Exec(`SELECT presstime.forget('deliver:site')`); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	s.outbox("unused", folderSink(t, t.TempDir()), nil)
	mirror := siteIn(s.fixture, "mirror", "", nil)
	s.publish(1, 2)
	s.drain(s.o)
	s.drain(mirror.o)
	s.want("2", `SELECT presstime.forget('deliver:unused')`)
	refused("copies of 2 articles,")
	s.exec(`DELETE FROM presstime.copy WHERE article_id = 1; DELETE FROM presstime.done WHERE key = '2'`)
	refused("copies of 2 articles,")
	s.enable(1, 0)
	s.drain(s.o)
	s.enable(2, 0)
	refused("copies of 1 article,")
	s.drain(s.o)
	s.want("0", `SELECT presstime.forget('deliver:site')`)
	s.want("2", `SELECT presstime.forget('deliver:mirror', force => true)`)
}

func TestACopyOfTheDatabaseLeavesTheOriginalItsFolder(t *testing.T) {
	s := newSite(t, "")
	s.publish(1, 1)
	s.drain(s.o)
	var own delivery.Folder
	must(t, s.db.Get(&own, `SELECT dir, path, mark, batches FROM presstime.folder`))
	staging := &site{fixture: newFixture(t), dir: s.dir}
	staging.exec(`INSERT INTO presstime.folder VALUES ('deliver:site', $1, $2, $3, $4)`, own.Dir, own.Path, own.Mark, own.Batches)
	staging.publish(1, 1)
	staging.exec(`SELECT presstime.after_restore()`)
	before := listing(s.dir)
	if staging.drain(staging.replica("site")); listing(s.dir) != before {
		t.Error("a paused copy has changed the folder")
	}
	staging.resync()
	s.enable(1, 0)
	s.deliverAll(s.o)
	s.wantFiles("")
}

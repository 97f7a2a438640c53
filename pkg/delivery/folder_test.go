package delivery_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
)

const page1, page2 = "article/2024/03/09/1.html", "article/2024/03/09/2.html"

// unmount takes the site's folder away, and leaves nothing at its path. mount puts it back, in place of whatever is there.
func unmount(s *sinktest.Site) (away string, mount func()) {
	away = filepath.Join(s.T.TempDir(), "volume")
	must(s.T, os.Rename(s.Dir, away))
	return away, func() {
		must(s.T, os.RemoveAll(s.Dir))
		must(s.T, os.Rename(away, s.Dir))
	}
}

// replica is another process's outbox for the site, under a name.
func replica(s *sinktest.Site, name string) *delivery.Outbox {
	return s.SiteOutbox(name, sinktest.FolderSink(s.T, s.Dir), "")
}

func resync(s *sinktest.Site) (adopted string) {
	s.T.Helper()
	o := replica(s, "site")
	adopted, err := o.AdoptFolder(s.T.Context())
	must(s.T, err)
	must(s.T, o.Resync(s.T.Context(), func(engine.Result) {}))
	return adopted
}

func wantWrongFolder(s *sinktest.Site, o *delivery.Outbox) {
	s.T.Helper()
	s.EndBackoff()
	remedy := "`poller resync " + o.Info().Kind.Name() + "`"
	if result := s.Drain(o); result.Done+result.Failed > 0 || result.Outage == nil || !strings.Contains(result.Outage.Error(), remedy) {
		s.T.Errorf("%d were done and %d failed, and the outage is %v", result.Done, result.Failed, result.Outage)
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
	for name, replace := range map[string]func(s *sinktest.Site, backup string){
		"nothing":              func(*sinktest.Site, string) {},
		"an empty mount point": func(s *sinktest.Site, _ string) { must(s.T, os.Mkdir(s.Dir, 0o755)) },
		"another volume":       func(s *sinktest.Site, _ string) { s.Write(page1) },
		"an older copy":        func(s *sinktest.Site, backup string) { must(s.T, os.Rename(backup, s.Dir)) },
		"another installation's": func(s *sinktest.Site, _ string) {
			s.Drain(sinktest.New(s.T).Outbox("site", sinktest.FolderSink(s.T, s.Dir)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, backup := sinktest.NewSite(t, ""), filepath.Join(t.TempDir(), "backup")
			s.Drain(s.Out)
			must(t, os.CopyFS(backup, os.DirFS(s.Dir)))
			s.Publish(1, 1)
			s.Drain(s.Out)
			_, mount := unmount(s)
			replace(s, backup)
			before := listing(s.Dir)
			wantWrongFolder(s, replica(s, "site")) // with nothing to send

			s.Enable(1, 0)
			s.Publish(2, 2)
			wantWrongFolder(s, s.Out)
			must(t, s.Out.Inspect(t.Context(), func(delivery.Finding) {}))
			if _, err := s.Out.Check(t.Context()); err == nil {
				t.Error("the check passed")
			}
			wantWrongFolder(s, replica(s, "site"))
			s.Want("1 site retrying", sinktest.StillPublic)
			s.Want("true", `SELECT last_error LIKE '%poller resync site%' FROM presstime.still_public`)
			s.Want("", sinktest.StaticURL+` WHERE id = 2`)
			if after := listing(s.Dir); after != before {
				t.Errorf("the other folder had\n%sand has\n%s", before, after)
			}

			mount()
			s.DeliverAll(s.Out)
			s.WantFiles(page2)
			must(t, s.Drain(s.Out).Outage)
		})
	}
}

func TestAResyncAdoptsAFolderAndTheFormerIsThenAnother(t *testing.T) {
	s := sinktest.NewSite(t, "")
	s.Publish(1, 2)
	s.Drain(s.Out)
	if adopted := resync(s); adopted != "" {
		t.Errorf("its own folder %s was adopted", adopted)
	}
	_, mount := unmount(s)
	s.Enable(1, 0)
	wantWrongFolder(s, s.Out)

	s.Exec(`SELECT presstime.pause('deliver:site'); UPDATE presstime.delivery SET next_attempt_at = now() + interval '1 hour'`)
	if _, err := replica(s, "site").AdoptFolder(t.Context()); err == nil || listing(s.Dir) != "" {
		t.Errorf("a paused sink gives %v, and has made %s", err, listing(s.Dir))
	}
	s.Exec(`SELECT presstime.resume('deliver:site')`)
	if adopted := resync(s); adopted != s.Dir {
		t.Errorf("adopted %q", adopted)
	}
	s.WantFiles(page2)
	s.Want("", sinktest.Pending)
	must(t, s.Drain(s.Out).Outage)

	mount()
	wantWrongFolder(s, replica(s, "site"))
	_, err := replica(s, "site").AdoptFolder(t.Context()) // and is cut short
	must(t, err)
	s.Want("1 site due", sinktest.StillPublic)
	s.Drain(s.Out)
	s.WantFiles(page2)
}

func TestAFolderMayMoveToAnotherVolumeWhole(t *testing.T) {
	s := sinktest.NewSite(t, "")
	s.Publish(1, 2)
	s.Drain(s.Out)
	away, mount := unmount(s)
	must(t, os.CopyFS(s.Dir, os.DirFS(away)))
	s.Enable(1, 0)
	s.Drain(s.Out)
	s.WantFiles(page2)
	mount()
	wantWrongFolder(s, replica(s, "site"))
}

// interrupted is a pages sink to which something happens at a step of its first batch.
type interrupted struct {
	delivery.Sink

	steps map[string]func()
}

func (s interrupted) at(step string) {
	if happen := s.steps[step]; happen != nil {
		delete(s.steps, step)
		happen()
	}
}

func (s interrupted) Locate(ctx context.Context, batch delivery.Batch) []error {
	s.at("locate")
	defer s.at("located")
	return s.Sink.Locate(ctx, batch)
}

func (s interrupted) Send(ctx context.Context, batch delivery.Batch) []error {
	s.at("send")
	defer s.at("sent")
	return s.Sink.Send(ctx, batch)
}

func TestAMountThatDropsDuringABatchHasNothingCounted(t *testing.T) {
	t.Parallel()
	for _, steps := range []string{"locate never", "locate located", "send never", "send sent", "sent never"} {
		t.Run(steps, func(t *testing.T) {
			s := sinktest.NewSite(t, "")
			s.Adopt("http://192.0.2.1/old/1.html")
			s.Write("old/1.html")
			s.Enable(1, 0)
			var mount func()
			drops, returns, _ := strings.Cut(steps, " ")
			wantWrongFolder(s, s.SiteOutbox("site", interrupted{sinktest.FolderSink(t, s.Dir), map[string]func(){
				drops: func() {
					_, mount = unmount(s)
					must(t, os.Mkdir(s.Dir, 0o755))
				},
				returns: func() { mount() },
			}}, ""))
			s.Want("1 site retrying", sinktest.StillPublic)
			if returns == "never" {
				must(t, os.Remove(s.Dir)) // which shows that it is empty
				mount()
			}
			s.DeliverAll(s.Out)
			s.WantFiles("")
		})
	}
}

func TestTwoSinksShareAFolder(t *testing.T) {
	s := sinktest.NewSite(t, "")
	other := s.Outbox("other", sinktest.FolderSink(t, s.Dir))
	s.Publish(1, 2)
	s.DeliverAll(s.Out)
	s.DeliverAll(other)
	resync(s)
	s.Enable(1, 0)
	s.DeliverAll(other)
	s.DeliverAll(s.Out)
	s.WantFiles(page2)

	unmount(s)
	resync(s)
	s.Enable(2, 0)
	s.DeliverAll(s.Out)
	wantWrongFolder(s, other)
}

func TestARenamedSinkKeepsItsFolderAndAForgottenOneDoesNot(t *testing.T) {
	s := sinktest.NewSite(t, "")
	s.Drain(s.Out)
	unmount(s)
	s.Exec(`SELECT presstime.rename_kind('deliver:site', 'deliver:web')`)
	wantWrongFolder(s, replica(s, "web"))
	s.Exec(`SELECT presstime.forget('deliver:web')`)
	must(t, s.Drain(replica(s, "web")).Outage)
}

func TestReplicasThatStartAtOnceAgreeOnOneMark(t *testing.T) {
	s := sinktest.NewSite(t, "")
	replicas := []*delivery.Outbox{s.Out, replica(s, "site"), replica(s, "site"), replica(s, "site")}
	s.Publish(1, 600)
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
	s.DeliverAll(s.Out)
	if marks := strings.Count(listing(s.Dir), ".presstime-"); marks != 1 {
		t.Errorf("there are %d marks", marks)
	}
}

func TestARelativeDirMustLeadToTheSameFolderFromEveryReplica(t *testing.T) {
	f := sinktest.New(t)
	from := func(dir string) *delivery.Outbox {
		t.Chdir(dir)
		return f.Outbox("site", sinktest.FolderSink(t, "./pages"))
	}
	s := &sinktest.Site{Fixture: f, Out: from(t.TempDir())}
	s.Publish(1, 1)
	s.DeliverAll(s.Out)
	s.Enable(1, 0)
	wantWrongFolder(s, from(t.TempDir()))
	s.DeliverAll(s.Out)
}

func TestAFormerFolderThatIsAwayMayStillHaveThePage(t *testing.T) {
	t.Parallel()
	for _, upgrade := range []string{`SELECT`, `DELETE FROM presstime.folder`} {
		t.Run(upgrade, func(t *testing.T) {
			before := sinktest.NewSite(t, "")
			before.Publish(1, 2)
			before.Drain(before.Out)
			before.Exec(upgrade)
			s := sinktest.SiteIn(before.Fixture, "site", "", true)
			_, mount := unmount(before)
			s.Enable(1, 0)
			s.Drain(s.Out)
			must(t, os.Mkdir(before.Dir, 0o755))
			s.Enable(2, 0)
			s.Drain(s.Out)
			s.Want("1 site failed, 2 site failed", sinktest.StillPublic)

			mount()
			must(t, os.Remove(filepath.Join(before.Dir, page1)))
			s.Exec(`SELECT presstime.retry('deliver:site')`)
			s.Drain(s.Out)
			s.Want("2 site failed", sinktest.StillPublic)
			s.Exec(`SELECT presstime.forget_addresses('file://` + before.Dir + `/')`)
			s.Drain(s.Out)
			s.Want("", sinktest.StillPublic)
		})
	}
}

func TestForgetRefusesASinkThatStillHasCopies(t *testing.T) {
	s := sinktest.NewSite(t, "")
	refused := func(want string) {
		t.Helper()
		if _, err := s.DB.Exec(`SELECT presstime.forget('deliver:site')`); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	s.Outbox("unused", sinktest.FolderSink(t, t.TempDir()))
	mirror := sinktest.SiteIn(s.Fixture, "mirror", "", false)
	s.Publish(1, 2)
	s.Drain(s.Out)
	s.Drain(mirror.Out)
	s.Want("2", `SELECT presstime.forget('deliver:unused')`)
	refused("copies of 2 articles,")
	s.Exec(`DELETE FROM presstime.copy WHERE article_id = 1; DELETE FROM presstime.done WHERE key = '2'`)
	refused("copies of 2 articles,")
	s.Enable(1, 0)
	s.Drain(s.Out)
	s.Enable(2, 0)
	refused("copies of 1 article,")
	s.Drain(s.Out)
	s.Want("0", `SELECT presstime.forget('deliver:site')`)
	s.Want("2", `SELECT presstime.forget('deliver:mirror', force => true)`)
}

func TestACopyOfTheDatabaseLeavesTheOriginalItsFolder(t *testing.T) {
	s := sinktest.NewSite(t, "")
	s.Publish(1, 1)
	s.Drain(s.Out)
	var own delivery.Folder
	must(t, s.DB.Get(&own, `SELECT dir, path, mark, batches FROM presstime.folder`))
	staging := &sinktest.Site{Fixture: sinktest.New(t), Dir: s.Dir}
	staging.Exec(`INSERT INTO presstime.folder VALUES ('deliver:site', $1, $2, $3, $4)`, own.Dir, own.Path, own.Mark, own.Batches)
	staging.Publish(1, 1)
	staging.Exec(`SELECT presstime.after_restore()`)
	before := listing(s.Dir)
	if staging.Drain(replica(staging, "site")); listing(s.Dir) != before {
		t.Error("a paused copy has changed the folder")
	}
	resync(staging)
	s.Enable(1, 0)
	s.DeliverAll(s.Out)
	s.WantFiles("")
}

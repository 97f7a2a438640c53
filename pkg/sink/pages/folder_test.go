package pages

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
)

func TestABatchStaysInItsFolderWhenThePathLeadsElsewhere(t *testing.T) {
	dir, away := t.TempDir(), filepath.Join(t.TempDir(), "volume")
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	w, err := folderAt(dir).open(ctx, delivery.Lease{})
	must(t, err)
	must(t, w.put(ctx, "a/1.html", nil))
	must(t, os.Rename(dir, away))
	must(t, os.Mkdir(dir, 0o755))
	must(t, w.remove(ctx, "a/1.html"))
	must(t, w.put(ctx, "b/2.html", nil))
	must(t, w.close())
	must(t, os.Remove(dir)) // which shows that it is empty
	if pages, _ := filepath.Glob(away + "/*/*"); len(pages) != 1 || filepath.Base(pages[0]) != "2.html" {
		t.Errorf("the folder has %v", pages)
	}
}

func TestPagesMayLieBehindALinkThatLeadsOutOfTheFolder(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.Symlink(outside, filepath.Join(dir, "article")))
	w, err := folderAt(dir).open(t.Context(), delivery.Lease{})
	must(t, err)
	must(t, w.put(t.Context(), "article/a/1.html", nil))
	must(t, w.close())
	must(t, os.Remove(filepath.Join(outside, "a/1.html")))
}

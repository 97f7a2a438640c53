package pages

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderAt(dir string) folder { return folder{Present: delivery.Folder{Path: dir}} }

func TestABrokenTemplateIsRefusedWithItsLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "own.html")
	for _, broken := range []string{"{{.Title", "{{.Headline}}", "{{if .Covers}}{{else}}{{.Cover}}{{end}}", "{{index .Covers 0}}"} {
		must(t, os.WriteFile(path, []byte("<html>\n"+broken), 0o600))
		if _, err := New(Config{Dir: "unused", Template: path}); err == nil || !strings.Contains(err.Error(), "own.html:2") {
			t.Errorf("%s: %v", broken, err)
		}
	}
}

func TestABatchPastItsDeadlineCanChangeNoPage(t *testing.T) { testFrozenBatch(t, -time.Second) }

func TestABatchThatWasTakenOverCanChangeNoPage(t *testing.T) { testFrozenBatch(t, time.Hour, "FROZEN") }

func testFrozenBatch(t *testing.T, left time.Duration, replaced ...string) {
	dir := t.TempDir()
	open := func(left time.Duration, lease delivery.Lease) writer {
		ctx, cancel := context.WithTimeout(t.Context(), left)
		defer cancel()
		w, err := folderAt(dir).open(ctx, lease)
		must(t, err)
		return w
	}
	frozen, bystander := open(left, delivery.Lease{Name: "FROZEN"}), open(time.Hour, delivery.Lease{Name: "OTHER"})
	current := open(time.Hour, delivery.Lease{Name: "CURRENT", Replaces: replaced})
	must(t, bystander.put(t.Context(), "a/3.html", nil))
	must(t, current.put(t.Context(), "a/1.html", []byte("new")))
	must(t, current.close())

	if frozen.put(t.Context(), "a/1.html", []byte("old")) == nil || frozen.put(t.Context(), "a/2.html", nil) == nil || frozen.remove(t.Context(), "a/1.html") == nil {
		t.Error("a late change was reported as made")
	}
	if page, err := os.ReadFile(filepath.Join(dir, "a/1.html")); string(page) != "new" {
		t.Errorf("the page is %q: %v", page, err)
	}
	if _, err := os.Stat(filepath.Join(dir, "a/2.html")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a late page exists: %v", err)
	}
}

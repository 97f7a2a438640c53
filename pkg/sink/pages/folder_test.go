package pages

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestABatchStaysInItsFolderWhenThePathLeadsElsewhere(t *testing.T) {
	dir, away := t.TempDir(), filepath.Join(t.TempDir(), "volume")
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	w, err := folder{Path: dir}.open(ctx)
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
	w, err := folder{Path: dir}.open(t.Context())
	must(t, err)
	must(t, w.put(t.Context(), "article/a/1.html", nil))
	must(t, w.close())
	must(t, os.Remove(filepath.Join(outside, "a/1.html")))
}

func TestOnlyTheStoresOwnWordSaysThatAPageIsNotThere(t *testing.T) {
	const noKey, noBucket, proxy = `<Error><Code>NoSuchKey</Code></Error>`, `<Error><Code>NoSuchBucket</Code></Error>`, `<html>No such route</html>`
	for _, c := range []struct {
		bucket, body string
		gone         bool
	}{{"news", noKey, true}, {"news", noBucket, false}, {"news", proxy, false}, {"former", noKey, true}, {"former", noBucket, true}, {"former", proxy, false}} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, c.body)
		}))
		t.Cleanup(server.Close)
		b, err := newBucket(S3{Endpoint: server.URL, Region: "auto", Bucket: "news", AccessKey: "a", SecretKey: "s"})
		must(t, err)
		if there, err := b.exists(t.Context(), b.server()+c.bucket+"/1.html"); there || (err == nil) != c.gone {
			t.Errorf("%s in %s gives %t, %v", c.body, c.bucket, there, err)
		}
	}
}

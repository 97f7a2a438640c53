package delivery_test

import (
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/sink/pages"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

const hookSecret = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cy0wMTIzNDU2Nzg5"

func TestFolderKeepsTheContract(t *testing.T) {
	t.Parallel()
	contract(t, folderDestination)
}

func folderDestination(t *testing.T) destination {
	dir := filepath.Join(t.TempDir(), "site")
	must(t, os.Mkdir(dir, 0o755))
	return destination{
		sink: func() delivery.Sink { return folderSink(t, dir) },
		live: func() map[int64]string { return pagesIn(t, dir) },
		stop: func() {
			must(t, os.Rename(dir, dir+".away"))
			must(t, os.WriteFile(dir, nil, 0o600))
		},
		restart: func() {
			must(t, os.Remove(dir))
			must(t, os.Rename(dir+".away", dir))
		},
	}
}

func folderSink(t *testing.T, dir string) delivery.Sink {
	sink, err := pages.New(pages.Config{Dir: dir})
	must(t, err)
	return sink
}

// pagesIn fails the test on any file that is no page, or a second page of an article.
func pagesIn(t *testing.T, dir string) map[int64]string {
	live := map[int64]string{}
	must(t, os.MkdirAll(dir, 0o755))
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || isMark(path) {
			return err
		}
		html, err := os.ReadFile(filepath.Join(dir, path))
		notePage(t, live, path, html)
		return err
	}))
	return live
}

var (
	pagePath = regexp.MustCompile(`^article/\d{4}/\d\d/\d\d/(\d+)\.html$`)
	headline = regexp.MustCompile(`<h1>(.*)</h1>`)
)

func notePage(t *testing.T, live map[int64]string, path string, html []byte) {
	name, title := pagePath.FindStringSubmatch(path), headline.FindSubmatch(html)
	if name == nil || title == nil {
		t.Fatalf("%s is no page", path)
	}
	id, err := strconv.ParseInt(name[1], 10, 64)
	must(t, err)
	if _, twice := live[id]; twice {
		t.Fatalf("%s is a second page of its article", path)
	}
	live[id] = string(title[1])
}

// consumer follows events as a receiver should: it ignores a version that is not newer.
type consumer struct {
	mu       sync.Mutex
	versions map[int64]int64
	shown    map[int64]string
}

func newConsumer() *consumer {
	return &consumer{versions: map[int64]int64{}, shown: map[int64]string{}}
}

func (c *consumer) hear(t *testing.T, body []byte) (eventType string) {
	var event struct {
		Type, Timestamp string
		Data            struct {
			NewsID    int64 `json:"newsId,string"`
			ArticleID int64 `json:"articleId,string"`
			Version   int64
		}
	}
	if err := json.Unmarshal(body, &event); err != nil || !strings.HasSuffix(event.Timestamp, "Z") || event.Data.NewsID == 0 {
		t.Errorf("a bad event %s: %v", body, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if id := event.Data.ArticleID; event.Data.Version > c.versions[id] {
		c.versions[id], c.shown[id] = event.Data.Version, ""
		if event.Type == "article.down" {
			delete(c.shown, id)
		}
	}
	return event.Type
}

func (c *consumer) live() map[int64]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shown
}

func TestWebhookKeepsTheContract(t *testing.T) {
	t.Parallel()
	contract(t, func(t *testing.T) destination {
		verifier, err := standard.NewWebhook(hookSecret)
		must(t, err)
		receiver := newConsumer()
		var stopped atomic.Bool
		url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if stopped.Load() {
				panic(http.ErrAbortHandler)
			}
			body, _ := io.ReadAll(r.Body)
			if err := verifier.Verify(body, r.Header); err != nil {
				t.Error(err)
			}
			receiver.hear(t, body)
		})
		return destination{
			sink: func() delivery.Sink { return hookSink(t, url) }, live: receiver.live,
			stop: func() { stopped.Store(true) }, restart: func() { stopped.Store(false) },
		}
	})
}

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func hookSink(t *testing.T, url string, events ...string) delivery.Sink {
	sink, err := webhook.New(webhook.Config{URL: url, Secret: delivery.List{hookSecret}, Settings: delivery.Settings{Events: events}})
	must(t, err)
	return sink
}

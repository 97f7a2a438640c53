package search

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/delivery"
)

func send(t *testing.T, cfg Config, contents ...string) []error {
	t.Helper()
	sink, err := New(cfg, nil)
	if err != nil {
		t.Fatal(err)
	}
	var items []delivery.Item
	for i, content := range contents {
		items = append(items, delivery.Item{Article: article.Article{ID: int64(i), Version: 1, Content: content}, Visible: true, Copy: &delivery.Copy{}})
	}
	return sink.Send(t.Context(), delivery.Batch{Items: items})
}

// engine takes requests of up to 10 kB from the given account.
func engine(authorization string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Header.Get("Authorization") != authorization:
			w.WriteHeader(http.StatusUnauthorized)
		case len(body) > 10000:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			items := strings.Repeat(`,{"index":{"status":201}}`, bytes.Count(body, []byte("\n"))/2)
			_, _ = io.WriteString(w, `{"items":[`+strings.TrimPrefix(items, ",")+`]}`)
		}
	}
}

func TestCredentialsAndAnOwnAuthorityAreUsed(t *testing.T) {
	for authorization, cfg := range map[string]Config{"ApiKey a2V5": {APIKey: "a2V5\n"}, "Basic dTpw": {Username: "u", Password: "p"}} {
		server := httptest.NewTLSServer(engine(authorization))
		t.Cleanup(server.Close)
		cfg.URL = server.URL
		if err := send(t, cfg, "")[0]; err == nil {
			t.Error("an unknown authority was trusted")
		}
		cfg.CAFile = filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(cfg.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := send(t, cfg, "")[0]; err != nil {
			t.Errorf("%s: %v", authorization, err)
		}
	}
}

func TestARequestThatIsTooLargeIsSplit(t *testing.T) {
	server := httptest.NewServer(engine(""))
	defer server.Close()
	text := strings.Repeat("x", 6000)
	got := send(t, Config{URL: server.URL}, text, text, text+text, text)
	if _, refused := errors.AsType[delivery.Refusal](got[2]); !refused || errors.Join(got[0], got[1], got[3]) != nil {
		t.Errorf("the outcomes are %v", got)
	}
}

func TestASuccessFromSomethingElseDeliversNothing(t *testing.T) {
	for _, body := range []string{"<html>", "{}", `{"items":[{}]}`} {
		if results([]byte(body), 1)[0].err == nil {
			t.Errorf("%s counts as delivered", body)
		}
	}
}

// The OpenSearch of the tests has no accounts, so this stands in for one that may only write, behind an alias.
func TestAnAccountThatMayOnlyWriteDeletesWhereItWroteAndVouchesForNoMore(t *testing.T) {
	var deleted []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path != "/_bulk":
			w.WriteHeader(http.StatusForbidden)
		case bytes.Contains(body, []byte(`"_index":"news"`)):
			const miss = `{"delete":{"_index":"news-2","status":404}}`
			_, _ = io.WriteString(w, `{"items":[`+miss+`,`+miss+`]}`)
		default:
			deleted = append(deleted, strings.TrimSpace(string(body)))
			_, _ = io.WriteString(w, `{"items":[{"delete":{"_index":"news-1","status":200}}]}`)
		}
	}))
	defer server.Close()
	sink, err := New(Config{URL: server.URL, Index: "news"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := sink.Send(t.Context(), delivery.Batch{Items: []delivery.Item{
		{Article: article.Article{ID: 1, Version: 2}, Copy: &delivery.Copy{Paths: []string{"news-1"}}},
		{Article: article.Article{ID: 2, Version: 2}, Copy: &delivery.Copy{}},
	}})
	if _, refused := errors.AsType[delivery.Refusal](got[1]); got[0] != nil || !refused || strings.Join(deleted, " ") != `{"delete":{"_index":"news-1","_id":"1"}}` {
		t.Errorf("the outcomes are %v, after %v", got, deleted)
	}
}

func TestALookThatFailsHoldsUpOnlyTakedowns(t *testing.T) {
	for _, c := range []struct {
		failing string
		paths   []string
	}{{"_search", nil}, {"_mget", nil}, {"_mget", []string{"once behind the alias"}}} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path.Base(r.URL.Path) {
			case "_bulk":
				_, _ = io.WriteString(w, `{"items":[{"index":{"status":201}},{"delete":{"status":200}}]}`)
			case c.failing:
				_, _ = io.WriteString(w, `{"_shards":{"failed":1}}`)
			default:
				_, _ = io.WriteString(w, `{"_shards":{"failed":0},"hits":{"hits":[]},"docs":[{"found":false}]}`)
			}
		}))
		defer server.Close()
		sink, err := New(Config{URL: server.URL}, nil)
		if err != nil {
			t.Fatal(err)
		}
		former := strings.TrimPrefix(server.URL, "http://") + "/" + place{Index: "former", ID: "2"}.address()
		hidden := delivery.Copy{Paths: c.paths, Unreached: []string{former}}
		got := sink.Send(t.Context(), delivery.Batch{Items: []delivery.Item{
			{Article: article.Article{ID: 1, Version: 1}, Copy: &delivery.Copy{}, Visible: true},
			{Article: article.Article{ID: 2, Version: 2}, Copy: &hidden},
		}})
		if got[0] != nil || got[1] == nil {
			t.Errorf("%+v: the outcomes are %v", c, got)
		}
	}
}

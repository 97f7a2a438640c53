package pages

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestOnlyTheStoresOwnNoSuchKeyCountsAsRemoved(t *testing.T) {
	for body, removed := range map[string]bool{
		`<?xml version='1.0' encoding='UTF-8'?><Error><Code>NoSuchKey</Code><Message>The specified key does not exist.</Message></Error>`: true,
		`<Error><Code>NoSuchBucket</Code></Error>`: false,
		`<html>No such route</html>`:               false,
		``:                                         false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(server.Close)
		b, err := newBucket(S3{Endpoint: server.URL, Region: "auto", Bucket: "news", AccessKey: "a", SecretKey: "s"})
		must(t, err)
		if err := b.remove(t.Context(), "1.html"); (err == nil) != removed {
			t.Errorf("a 404 with %q gives %v", body, err)
		}
	}
}

func TestAddressingSaysWhereTheBucketIsNamed(t *testing.T) {
	for addressing, want := range map[string]string{
		"": "https://cos.example.com/news/1.html", "path": "https://cos.example.com/news/1.html", "virtual": "https://news.cos.example.com/1.html",
	} {
		b, err := newBucket(S3{Endpoint: "https://cos.example.com", Region: "r", Bucket: "news", AccessKey: "a", SecretKey: "s", Addressing: addressing})
		must(t, err)
		u, err := b.client.PresignedPutObject(t.Context(), b.name, "1.html", time.Minute) // which sends nothing
		if must(t, err); !strings.HasPrefix(u.String(), want+"?") {
			t.Errorf("%q gives %s", addressing, u)
		}
	}
	for _, addressing := range []string{"dns", "virtual"} {
		_, err := newBucket(S3{Endpoint: "http://127.0.0.1:1", Bucket: "news", AccessKey: "a", SecretKey: "s", Addressing: addressing})
		if err == nil || !strings.Contains(err.Error(), "addressing") {
			t.Errorf("%q gives %v", addressing, err)
		}
	}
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

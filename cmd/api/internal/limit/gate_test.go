package limit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func weighing(bytes int64) Terms {
	return Terms{MaxBody: 16 << 20, Weigh: func([]byte) (int64, error) { return bytes, nil }}
}

func TestLargeRequestsTakeTurnsAndSmallOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, finish := NewGate(), make(chan struct{})
		started, outcomes := make(chan string, 10), make(chan error, 10)
		send := func(name string, weight int64) {
			go func() {
				r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(name))
				outcomes <- gate.Serve(httptest.NewRecorder(), r, weighing(weight), func(_ http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					started <- string(body)
					<-finish
				})
			}()
			synctest.Wait()
		}
		for i := range 5 {
			send(fmt.Sprint("large ", i), 4_000_000)
		}
		send("small", 1000)
		if got := []string{<-started, <-started, <-started}; len(started) > 0 || fmt.Sprint(got) != "[large 0 large 1 small]" {
			t.Errorf("%q and %d more are at work", got, len(started))
		}
		for range 3 {
			if err := <-outcomes; !errors.Is(err, ErrBusy) {
				t.Errorf("a request that never had its turn got %v", err)
			}
		}
		close(finish)
		synctest.Wait()
		if send("oversize", 1<<30); <-started != "oversize" || len(started) > 0 {
			t.Error("a refused request was served, or kept its share")
		}
	})
}

func TestABodyPastItsLimitIsRefusedWhetherOrNotItsLengthIsGiven(t *testing.T) {
	terms := weighing(0)
	terms.MaxBody = 100_000
	for size, want := range map[int]error{leastBytes: nil, 100_000: nil, 100_001: ErrTooLarge} {
		for _, length := range []int64{int64(size), -1} {
			r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size)))
			r.ContentLength = length
			w := httptest.NewRecorder()
			err := NewGate().Serve(w, r, terms, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
			if !errors.Is(err, want) || (w.Body.Len() == size) != (want == nil) {
				t.Errorf("%d bytes, given as %d: %v, and %d came back", size, length, err, w.Body.Len())
			}
		}
	}
}

func TestAStalledClientKeepsItsShareOnlyUntilAnotherNeedsIt(t *testing.T) {
	const size = 15 << 20 // more than sockets hold
	for name, request := range map[string]string{
		"sending":   fmt.Sprintf("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat("x", 10<<20)),
		"receiving": "GET / HTTP/1.1\r\nHost: test\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate, answering := NewGate(), make(chan struct{})
			began := sync.OnceFunc(func() { close(answering) })
			served := make(chan string, 3)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				terms := weighing(size)
				terms.Anonymous = r.URL.Path != "/editor"
				_ = gate.Serve(w, r, terms, func(w http.ResponseWriter, _ *http.Request) {
					began()
					_, _ = io.CopyN(w, rand.NewChaCha8([32]byte{}), size)
				})
				served <- r.URL.Path
			}))
			defer server.Close()
			stalled, err := net.Dial("tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = stalled.Close() }()
			if _, err := io.WriteString(stalled, request); err != nil {
				t.Fatal(err)
			}
			if name == "receiving" {
				<-answering
			}
			exchange := func(path string) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				r, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+path, strings.NewReader(strings.Repeat("x", 1<<20)))
				response, err := server.Client().Do(r)
				if err != nil {
					t.Fatal(err)
				}
				defer func() { _ = response.Body.Close() }()
				if n, err := io.Copy(io.Discard, response.Body); n != size {
					t.Fatalf("%s got %d bytes: %v", path, n, err)
				}
			}
			exchange("/editor")
			if first := <-served; first != "/editor" {
				t.Errorf("an editor had to wait for %s to end", first)
			}
			exchange("/reader")
		})
	}
}

package access

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestFailuresAreLoggedAtABoundedRateAndAllCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output bytes.Buffer
		failures := NewFailures(slog.New(slog.NewTextHandler(&output, nil)))
		minute := func(attempts int, forwardedFor func(int) string, lines int, parts ...string) {
			t.Helper()
			for i := range attempts {
				failures.Note(&http.Request{RemoteAddr: fmt.Sprintf("192.0.2.1:%d", 1000+i), Header: http.Header{"X-Forwarded-For": {forwardedFor(i)}}}, "sign-in")
			}
			time.Sleep(time.Minute)
			synctest.Wait()
			text := output.String()
			output.Reset()
			for _, part := range parts {
				if !strings.Contains(text, part) {
					t.Errorf("no %q in:\n%s", part, text)
				}
			}
			if strings.Count(text, "\n") != lines || strings.Contains(text, "hush") {
				t.Errorf("want %d lines, and no text of the client's:\n%s", lines, text)
			}
		}
		minute(1000, func(int) string { return "hush" }, 2, "address=192.0.2.1\n", "count=999")
		minute(1000, func(i int) string { return fmt.Sprintf("hush, 2001:db8::%d%%hush", i+1) }, mostSources+1, "forwarded_for=2001:db8::1\n", "count=990")
		minute(0, nil, 0)
		minute(1, func(int) string { return "" }, 1, "by=sign-in")
	})
}

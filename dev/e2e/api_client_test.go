package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

// Each role's secret is its name after "a-test-secret:".
const apiTokens = "wall:viewer:a-test-secret:viewer,city-desk:editor:a-test-secret:editor,on-call:operator:a-test-secret:operator"

// apiServer is a running `api`.
type apiServer struct {
	*pgtest.Process

	t      *testing.T
	listen string
}

func (in *installation) startAPI() *apiServer {
	in.t.Helper()
	api := in.launchAPI()
	awaitProbe(in.t, api.listen, "/readyz", http.StatusOK)
	return api
}

func (in *installation) launchAPI(args ...string) *apiServer {
	in.t.Helper()
	listen := freeAddr(in.t)
	env := append(slices.Clone(in.env), "PRESSTIME_API_TOKENS="+apiTokens)
	return &apiServer{start(in.t, "api", env, append(args, "--listen", listen)...), in.t, listen}
}

// apiAnswer is a response that has been read.
type apiAnswer struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

// send makes a request such as "GET /v1/news", with headers as names and values. It follows no redirect.
func (a *apiServer) send(request, body string, headers ...string) apiAnswer {
	a.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(a.t.Context(), method, "http://"+a.listen+path, strings.NewReader(body))
	must(a.t, err)
	for header := range slices.Chunk(headers, 2) {
		r.Header.Set(header[0], header[1])
	}
	client := http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(r)
	must(a.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(a.t, err)
	return apiAnswer{a.t, request, response.StatusCode, response.Header, string(text)}
}

func (a *apiServer) as(role, request, body string, headers ...string) apiAnswer {
	a.t.Helper()
	return a.send(request, body, append(headers, "Authorization", "Bearer a-test-secret:"+role)...)
}

// want checks the status, and that the body has each of the parts.
func (a apiAnswer) want(status int, parts ...string) apiAnswer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: got %d, want %d: %.2000s", a.request, a.status, status, a.body)
	}
	for _, part := range parts {
		if !strings.Contains(a.body, part) {
			a.t.Errorf("%s: no %q in %.8000s", a.request, part, a.body)
		}
	}
	return a
}

func (a apiAnswer) lacks(parts ...string) apiAnswer {
	a.t.Helper()
	for _, part := range parts {
		if strings.Contains(a.body, part) {
			a.t.Errorf("%s: %q is in %.8000s", a.request, part, a.body)
		}
	}
	return a
}

// wantProblem checks for an RFC 9457 problem, whose detail has the words.
func (a apiAnswer) wantProblem(status int, words string) {
	a.t.Helper()
	problem := readAnswer[struct {
		Status        int
		Title, Detail string
	}](a.want(status))
	if a.header.Get("Content-Type") != "application/problem+json" || problem.Status != status || problem.Title == "" ||
		!strings.Contains(problem.Detail, words) || len(a.body) > 4000 {
		a.t.Errorf("%s: want a short problem that says %q, got %s %.4000s", a.request, words, a.header.Get("Content-Type"), a.body)
	}
}

func readAnswer[T any](a apiAnswer) T {
	a.t.Helper()
	var value T
	must(a.t, json.Unmarshal([]byte(a.body), &value))
	return value
}

// draftWith is a good draft with more fields, which replace those of the same name.
func draftWith(fields string) string {
	return strings.TrimSuffix(`{"userId": "1", "channelId": "1", "title": "Night trams", "content": [{"type": "text", "value": "Hello"}],`+fields, ",") + "}"
}

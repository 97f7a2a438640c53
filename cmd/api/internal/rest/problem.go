package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"
)

func (s *server) problem(ctx context.Context, err error) *huma.ErrorModel {
	f := FaultOf(ctx, s.log, err)
	problem := &huma.ErrorModel{Status: f.Status, Title: http.StatusText(f.Status), Detail: f.Message}
	if f.Field != "" {
		problem.Add(&huma.ErrorDetail{Location: f.Field, Message: f.Message})
	}
	return problem
}

// tidyProblem has a problem's detail name the field, and keeps the problem small: huma would
// repeat the whole body beside each unknown field.
func tidyProblem(_ huma.Context, _ string, response any) (any, error) {
	problem, ok := response.(*huma.ErrorModel)
	if !ok {
		return response, nil
	}
	problem.Errors = problem.Errors[:min(len(problem.Errors), 10)]
	var causes []string
	for _, e := range problem.Errors {
		for _, place := range []string{"body.", "query.", "path.", "header."} {
			e.Location = strings.TrimPrefix(e.Location, place)
		}
		e.Location, e.Value = fmt.Sprintf("%.200s", e.Location), nil
		if e.Message == validation.MsgExpectedMatchAtLeastOneSchema { // an id, or labels
			e.Message = validation.MsgExpectedString
		}
		causes = append(causes, cmp.Or(e.Location, "request")+": "+e.Message)
	}
	if problem.Detail == "validation failed" {
		problem.Detail = strings.Join(causes, "; ")
	}
	return response, nil
}

// WriteProblem answers with a problem, outside any route.
func WriteProblem(w http.ResponseWriter, status int, detail string) {
	writeProblem(w, &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: detail})
}

func writeProblem(w http.ResponseWriter, problem *huma.ErrorModel) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem)
}

// refuseRoute turns the mux's plain 404 or 405 into a problem.
func refuseRoute(w http.ResponseWriter, r *http.Request, refusal http.Handler) {
	plain := statusOnly{ResponseWriter: w}
	refusal.ServeHTTP(&plain, r)
	WriteProblem(w, plain.status, fmt.Sprintf("there is no %s %.200s; /openapi.json lists the routes", r.Method, r.URL.Path))
}

// statusOnly lets headers through, notes the status and drops the body.
type statusOnly struct {
	http.ResponseWriter

	status int
}

func (s *statusOnly) WriteHeader(status int)      { s.status = status }
func (s *statusOnly) Write(p []byte) (int, error) { return len(p), nil }

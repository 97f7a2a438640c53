// Package rest is the JSON API under /v1, and its OpenAPI document.
package rest

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/cmd/api/internal/limit"
	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/ops"
)

type server struct {
	api      huma.API
	desk     *news.Desk
	board    *ops.Board
	gate     *limit.Gate
	tokens   access.Tokens
	failures *access.Failures
	log      *slog.Logger
}

// New returns the handler of /v1/ and /openapi.json.
func New(desk *news.Desk, board *ops.Board, gate *limit.Gate, tokens access.Tokens, failures *access.Failures, log *slog.Logger) http.Handler {
	config := huma.DefaultConfig("Presstime", program.Version())
	config.Info.Description = "Ids are strings. Errors are RFC 9457 problems. Each operation's security names the least role that may call it."
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // the docs page would load from a CDN
	config.RejectUnknownQueryParameters = true
	config.Formats = map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Transformers = []huma.Transformer{tidyProblem}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token": {Type: "http", Scheme: "bearer", Description: "The secret of an entry of --api-tokens."},
	}
	mux := http.NewServeMux()
	s := &server{humago.New(mux, config), desk, board, gate, tokens, failures, log}
	if board.Layout.HasArticles() {
		s.addNews()
		s.addSteps()
		s.addRevisions()
		s.addPreviews()
		s.addReleases()
		s.addDirectory()
		s.addFeed()
	}
	s.addOperations()

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusal, pattern := mux.Handler(r); pattern == "" {
			refuseRoute(w, r, refusal)
			return
		}
		if err := tidyQuery(r.URL); err != nil {
			WriteProblem(w, http.StatusUnprocessableEntity, err.Error())
			return
		}
		// Every body is JSON, also when it comes from `curl -d`, which calls it a form.
		r.Header.Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	})
}

// schemaName is that of a type in the OpenAPI document, where clients are generated from it.
func schemaName(t reflect.Type, hint string) string {
	if t == reflect.TypeFor[ops.KindStatus]() {
		return "Kind"
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// route is an operation, and who may call it.
type route struct {
	pattern string // METHOD /path
	id      string
	role    access.Role
	summary string
	status  int // of a success, if not 200
}

// reply is a response that is only a body.
type reply[T any] struct{ Body T }

// handle adds a route whose response is the value that serve returns.
func handle[I, T any](s *server, r route, serve func(context.Context, *I) (T, error)) {
	register(s, r, func(ctx context.Context, in *I) (*reply[T], error) {
		body, err := serve(ctx, in)
		return &reply[T]{body}, err
	})
}

// register is the one way to add a route, so what the document says of its role is what is enforced.
func register[I, O any](s *server, r route, serve func(context.Context, *I) (*O, error)) {
	method, path, _ := strings.Cut(r.pattern, " ")
	operation := huma.Operation{
		Method: method, Path: path, OperationID: r.id, Summary: r.summary, DefaultStatus: r.status,
		Tags: []string{strings.Split(path, "/")[2]}, MaxBodyBytes: maxBody,
	}
	if r.role != access.Anyone {
		operation.Security = []map[string][]string{{"token": {r.role.String()}}}
		operation.Middlewares = huma.Middlewares{s.require(r.role)}
	}
	operation.Middlewares = append(operation.Middlewares, s.admit(r, path))
	huma.Register(s.api, operation, func(ctx context.Context, in *I) (*O, error) {
		out, err := serve(ctx, in)
		if err != nil {
			return nil, s.problem(ctx, err)
		}
		return out, nil
	})
}

type userKey struct{}

// caller is the holder of the request's token.
func caller(ctx context.Context) access.User {
	user, _ := ctx.Value(userKey{}).(access.User)
	return user
}

// actor is the name of the request's token.
func actor(ctx context.Context) string { return caller(ctx).Name }

// require turns a request away before its body is read.
func (s *server) require(role access.Role) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		user, known := s.tokens.Bearer(ctx.Header("Authorization"))
		switch refusal := user.Refusal(role); {
		case !known:
			r, _ := humago.Unwrap(ctx)
			s.failures.Note(r, "bearer token")
			ctx.SetHeader("WWW-Authenticate", `Bearer realm="presstime"`)
			_ = huma.WriteErr(s.api, ctx, http.StatusUnauthorized, "send the secret of a token, as Authorization: Bearer SECRET")
		case refusal != "":
			_ = huma.WriteErr(s.api, ctx, http.StatusForbidden, refusal)
		default:
			next(huma.WithValue(ctx, userKey{}, user))
		}
	}
}

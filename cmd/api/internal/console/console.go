// Package console is the pages that editors and operators use. They are rendered here and work
// without script; static/live.js only keeps them fresh.
package console

import (
	"log/slog"
	"net/http"
	"net/url"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/cmd/api/internal/fault"
	"github.com/presstime/presstime/cmd/api/internal/ops"
	"github.com/presstime/presstime/pkg/news"
)

const (
	policy  = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm = 64 << 10
)

type console struct {
	desk   *news.Desk
	board  *ops.Board
	tokens access.Tokens
	log    *slog.Logger
}

// New returns the handler of the console's pages.
func New(desk *news.Desk, board *ops.Board, tokens access.Tokens, log *slog.Logger) http.Handler {
	c := &console{desk, board, tokens, log}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{file}", serveStatic)
	mux.HandleFunc("GET /signin", c.signInPage)
	mux.HandleFunc("POST /signin", c.signIn)
	mux.HandleFunc("POST /signout", signOut)
	mux.Handle("GET /{$}", c.as(access.Viewer, c.overview))
	mux.Handle("GET /calendar", c.as(access.Viewer, c.calendar))
	mux.Handle("GET /problems", c.as(access.Viewer, c.problems))
	if board.Layout.HasArticles() {
		mux.Handle("GET /news", c.as(access.Viewer, c.articles))
		mux.Handle("GET /news/{id}", c.as(access.Viewer, c.article))
		mux.Handle("POST /news/{id}", c.as(access.Editor, c.takeStep))
	}
	mux.Handle("POST /jobs/{action}", c.as(access.Operator, c.operate))
	mux.Handle("/", c.as(access.Viewer, c.notFound))

	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.visit(w, r).refuse(http.StatusForbidden, "That form came from another site, so nothing was changed.")
	}))
	protected := protection.Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "same-origin")
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		if err := r.ParseForm(); err != nil {
			c.visit(w, r).refuse(http.StatusBadRequest, "The request is too long or cannot be read, so nothing was changed.")
			return
		}
		protected.ServeHTTP(w, r)
	})
}

// as serves a page to those who are signed in with the role.
func (c *console) as(role access.Role, serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := c.visit(w, r)
		if v.User.Role == access.Anyone {
			target := "/signin"
			if r.URL.RequestURI() != "/" {
				target += "?next=" + url.QueryEscape(v.Source())
			}
			http.Redirect(w, r, target, http.StatusSeeOther)
			return
		}
		if refusal := v.User.Refusal(role); refusal != "" {
			v.refuse(http.StatusForbidden, sentence(refusal))
			return
		}
		var err error
		if v.Pulse, err = c.board.Pulse(r.Context()); err == nil {
			err = serve(v)
		}
		if err != nil {
			f := fault.Of(r.Context(), c.log, err)
			v.refuse(f.Status, sentence(f.Message))
		}
	})
}

func (c *console) notFound(v *visit) error {
	v.refuse(http.StatusNotFound, "There is no page at this address.")
	return nil
}

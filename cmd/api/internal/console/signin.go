package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/presstime/presstime/cmd/api/internal/access"
)

const (
	cookieName    = "presstime_session"
	sessionLength = 12 * time.Hour

	wrongToken = "That is not a token of this installation. Enter only the secret: the last part of NAME:ROLE:SECRET."
)

type signInForm struct{ Next string }

func (c *console) signInPage(w http.ResponseWriter, r *http.Request) {
	show(c.visit(w, r), "signin", "Sign in", signInForm{localPath(r.FormValue("next"))})
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	v := c.visit(w, r)
	if !c.startSession(v) {
		v.status, v.Error = http.StatusUnauthorized, wrongToken
		show(v, "signin", "Sign in", signInForm{localPath(r.FormValue("next"))})
		return
	}
	http.Redirect(w, r, localPath(r.FormValue("next")), http.StatusSeeOther)
}

// startSession signs in whoever has sent a token with their form.
func (c *console) startSession(v *visit) bool {
	session, ok := c.tokens.SignIn(v.r.PostFormValue("token"), time.Now().Add(sessionLength))
	if ok {
		setSession(v.w, v.r, session, int(sessionLength.Seconds()))
		v.User, _ = c.tokens.Session(session, time.Now())
	} else {
		c.failures.Note(v.r, "sign-in")
	}
	return ok
}

// admitForm answers a form from someone without the role by a sign-in that carries it, and so sends it again.
func (c *console) admitForm(v *visit, role access.Role) bool {
	switch {
	case v.r.PostForm.Has("token") && !c.startSession(v):
		v.status, v.Error = http.StatusUnauthorized, wrongToken
	case v.User.Role == access.Anyone:
		v.status, v.Error = http.StatusUnauthorized, "Your sign-in has ended, so nothing was changed yet."
	case v.User.Refusal(role) != "":
		v.status, v.Error = http.StatusForbidden, sentence(v.User.Refusal(role))
	default:
		return true
	}
	v.Carried = carried(v.r)
	show(v, "signin", "Sign in", signInForm{})
	return false
}

// field is a part of a form.
type field struct{ Name, Value string }

// carried is the form that was sent, without the fields of a sign-in.
func carried(r *http.Request) (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(r.PostForm)) {
		for _, value := range r.PostForm[name] {
			if name != "token" && name != "username" {
				fields = append(fields, field{name, value})
			}
		}
	}
	return fields
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	v := c.visit(w, r)
	if v.User.Role != access.Anyone {
		if err := c.board.SignOut(r.Context(), v.session, sessionLength); err != nil {
			c.log.Error("cannot end a sign-in", "error", err)
			v.refuse(http.StatusServiceUnavailable, "You are still signed in, as the database is not answering. Sign out again shortly.")
			return
		}
	}
	setSession(w, r, "", -1)
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}

func setSession(w http.ResponseWriter, r *http.Request, session string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: session, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: isHTTPS(r),
	})
}

// isHTTPS goes by where the browser believes itself to be, as TLS ends at a proxy.
func isHTTPS(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Origin"), "https:") || strings.HasPrefix(r.Referer(), "https://"+r.Host+"/") ||
		r.Header.Get("X-Forwarded-Proto") == "https"
}

// localPath returns the address if it leads to a page of the console, and otherwise "/".
func localPath(address string) string {
	parsed, err := url.Parse(address)
	// Browsers read \ as /, and a redirect's cleaning of ".." can bring one to the front even from a fragment.
	if err != nil || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(parsed.Path+address, `\`) {
		return "/"
	}
	return address
}

package console

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	cookieName    = "presstime_session"
	sessionLength = 12 * time.Hour
)

type signInForm struct{ Next string }

func (c *console) signInPage(w http.ResponseWriter, r *http.Request) {
	show(c.visit(w, r), "signin", "Sign in", signInForm{localPath(r.FormValue("next"))})
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	session, ok := c.tokens.SignIn(r.PostFormValue("token"), time.Now().Add(sessionLength))
	if !ok {
		v := c.visit(w, r)
		v.status, v.Error = http.StatusUnauthorized, "That is not a token of this installation. Enter only the secret: the last part of NAME:ROLE:SECRET."
		show(v, "signin", "Sign in", signInForm{localPath(r.FormValue("next"))})
		return
	}
	setSession(w, r, session, int(sessionLength.Seconds()))
	http.Redirect(w, r, localPath(r.FormValue("next")), http.StatusSeeOther)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setSession(w, r, "", -1)
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}

func setSession(w http.ResponseWriter, r *http.Request, session string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: session, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// TLS ends at a proxy, but the browser says where it believes itself to be.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:") || r.Header.Get("X-Forwarded-Proto") == "https",
	})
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

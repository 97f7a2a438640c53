package access

import (
	"crypto/hmac"
	"crypto/rand"
	"strconv"
	"strings"
	"time"
)

// SignIn trades a secret for a session: its end and a random part, signed with a key made from the secret. So every
// replica with the same tokens accepts it, none stores it, and replacing the secret ends it.
func (t Tokens) SignIn(secret string, until time.Time) (session string, ok bool) {
	found, ok := t.find(secret)
	if !ok {
		return "", false
	}
	return found.session(strconv.FormatInt(until.Unix(), 10) + "-" + rand.Text()), true
}

// Session returns the user that a session stands for, unless it has ended.
func (t Tokens) Session(session string, now time.Time) (User, bool) {
	claim, _, _ := strings.Cut(session, ".")
	end, _, _ := strings.Cut(claim, "-")
	until, err := strconv.ParseInt(end, 10, 64)
	if err != nil || now.Unix() >= until {
		return User{}, false
	}
	for _, candidate := range t.list {
		if hmac.Equal([]byte(session), []byte(candidate.session(claim))) {
			return candidate, true
		}
	}
	return User{}, false
}

func (u User) session(claim string) string {
	return claim + "." + u.Sign("presstime console session "+claim)
}

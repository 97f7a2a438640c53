package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"strings"
	"time"
)

// SignIn trades a secret for a session: its end, signed with a key made from the secret. So every
// replica with the same tokens accepts it, none stores it, and replacing the secret ends it.
func (t Tokens) SignIn(secret string, until time.Time) (session string, ok bool) {
	found, ok := t.find(secret)
	if !ok {
		return "", false
	}
	return found.session(until.Unix()), true
}

// Session returns the user that a session stands for, unless it has ended.
func (t Tokens) Session(session string, now time.Time) (User, bool) {
	end, _, _ := strings.Cut(session, ".")
	until, err := strconv.ParseInt(end, 10, 64)
	if err != nil || now.Unix() >= until {
		return User{}, false
	}
	for _, candidate := range t.list {
		if hmac.Equal([]byte(session), []byte(candidate.session(until))) {
			return candidate.User, true
		}
	}
	return User{}, false
}

func (t token) session(until int64) string {
	end := strconv.FormatInt(until, 10)
	mac := hmac.New(sha256.New, t.digest[:])
	mac.Write([]byte("presstime console session " + end))
	return end + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

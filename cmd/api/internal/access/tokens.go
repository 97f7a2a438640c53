// Package access says who a request comes from: by a bearer token, or by the cookie of a sign-in.
package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/presstime/presstime/pkg/news"
)

// Role is what a token may do. Each includes those before it.
type Role int

// The roles.
const (
	Anyone Role = iota
	Viewer
	Editor
	Operator
)

var roleNames = []string{"anyone", "viewer", "editor", "operator"}

func (r Role) String() string { return roleNames[r] }

// User is the holder of a token.
type User struct {
	Name string
	Role Role

	digest [sha256.Size]byte // of the secret, which is not kept
}

// Sign returns what only this user's secret makes of a text. So whatever carries it ends when the secret is replaced.
func (u User) Sign(text string) string {
	mac := hmac.New(sha256.New, u.digest[:])
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Refusal says why the user may not do what needs a role, and is "" if they may.
func (u User) Refusal(needs Role) string {
	if u.Role >= needs {
		return ""
	}
	return fmt.Sprintf("this needs the role %s, and the token %q has the role %s", needs, u.Name, u.Role)
}

const (
	shortestSecret = 16 // characters
	secretAdvice   = "`openssl rand -hex 24` makes a secret"
)

// Tokens are all who may come in.
type Tokens struct{ list []User }

// Editors returns the users who may share a preview.
func (t Tokens) Editors() (editors []news.Editor) {
	for _, u := range t.list {
		if u.Role >= Editor {
			editors = append(editors, u.AsEditor())
		}
	}
	return editors
}

// AsEditor is the user as the maker of a preview link.
func (u User) AsEditor() news.Editor { return news.Editor{Name: u.Name, Sign: u.Sign} }

// ParseTokens reads NAME:ROLE:SECRET entries, with commas or line ends between them. Its errors
// quote no part of an entry, as a secret may be in the wrong place.
func ParseTokens(text string) (Tokens, error) {
	var tokens Tokens
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		parsed, err := parseToken(entry)
		if err == nil && slices.ContainsFunc(tokens.list, func(u User) bool { return u.digest == parsed.digest }) {
			err = errors.New("has the same secret as an earlier one")
		}
		if err != nil {
			return Tokens{}, fmt.Errorf("entry %d of --api-tokens %w", len(tokens.list)+1, err)
		}
		tokens.list = append(tokens.list, parsed)
	}
	if len(tokens.list) == 0 {
		return Tokens{}, errors.New("there are no tokens: set --api-tokens or PRESSTIME_API_TOKENS to NAME:ROLE:SECRET, with commas between several; " + secretAdvice)
	}
	return tokens, nil
}

func parseToken(entry string) (User, error) {
	parts := strings.SplitN(entry, ":", 3)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) < 3 || slices.Contains(parts, "") {
		return User{}, errors.New("must have the form NAME:ROLE:SECRET, with no comma in it")
	}
	if !utf8.ValidString(entry) || strings.ContainsFunc(parts[0]+parts[2], unicode.IsControl) {
		return User{}, errors.New("must be UTF-8 with no control characters")
	}
	role := Role(slices.Index(roleNames, strings.ToLower(parts[1])))
	if role < Viewer {
		return User{}, errors.New("has an unknown role: write NAME:ROLE:SECRET, where ROLE is viewer, editor or operator")
	}
	if utf8.RuneCountInString(parts[2]) < shortestSecret {
		return User{}, fmt.Errorf("has a secret of under %d characters, which could be guessed; %s", shortestSecret, secretAdvice)
	}
	return User{parts[0], role, sha256.Sum256([]byte(parts[2]))}, nil
}

// find takes the same time whichever token matches, and however nearly.
func (t Tokens) find(secret string) (found User, ok bool) {
	digest := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	for _, candidate := range t.list {
		if subtle.ConstantTimeCompare(digest[:], candidate.digest[:]) == 1 {
			found, ok = candidate, true
		}
	}
	return found, ok
}

// Bearer returns the user that an Authorization header stands for.
func (t Tokens) Bearer(header string) (User, bool) {
	scheme, secret, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return User{}, false
	}
	return t.find(secret)
}

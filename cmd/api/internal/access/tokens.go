// Package access says who a request comes from: by a bearer token, or by the cookie of a sign-in.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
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
}

// Refusal says why the user may not do what needs a role, and is "" if they may.
func (u User) Refusal(needs Role) string {
	if u.Role >= needs {
		return ""
	}
	return fmt.Sprintf("this needs the role %s, and the token %q has the role %s", needs, u.Name, u.Role)
}

type token struct {
	User

	digest [sha256.Size]byte // of the secret, which is not kept
}

// Tokens are all who may come in.
type Tokens struct{ list []token }

// ParseTokens reads NAME:ROLE:SECRET entries, with commas or line ends between them. Its errors
// quote no part of an entry, as a secret may be in the wrong place.
func ParseTokens(text string) (Tokens, error) {
	var tokens Tokens
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		parsed, err := parseToken(entry)
		if err == nil && slices.ContainsFunc(tokens.list, func(t token) bool { return t.digest == parsed.digest }) {
			err = errors.New("has the same secret as an earlier one")
		}
		if err != nil {
			return Tokens{}, fmt.Errorf("entry %d of --api-tokens %w", len(tokens.list)+1, err)
		}
		tokens.list = append(tokens.list, parsed)
	}
	if len(tokens.list) == 0 {
		return Tokens{}, errors.New("there are no tokens: set --api-tokens or PRESSTIME_API_TOKENS to NAME:ROLE:SECRET, with commas between several; `openssl rand -hex 24` makes a secret")
	}
	return tokens, nil
}

func parseToken(entry string) (token, error) {
	parts := strings.SplitN(entry, ":", 3)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) < 3 || slices.Contains(parts, "") {
		return token{}, errors.New("must have the form NAME:ROLE:SECRET, with no comma in it")
	}
	if !utf8.ValidString(entry) || strings.ContainsFunc(parts[0]+parts[2], unicode.IsControl) {
		return token{}, errors.New("must be UTF-8 with no control characters")
	}
	role := Role(slices.Index(roleNames, strings.ToLower(parts[1])))
	if role < Viewer {
		return token{}, errors.New("has an unknown role: write NAME:ROLE:SECRET, where ROLE is viewer, editor or operator")
	}
	return token{User{parts[0], role}, sha256.Sum256([]byte(parts[2]))}, nil
}

// find takes the same time whichever token matches, and however nearly.
func (t Tokens) find(secret string) (found token, ok bool) {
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
	found, ok := t.find(secret)
	return found.User, ok
}

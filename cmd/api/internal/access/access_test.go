package access

import (
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, text string) Tokens {
	t.Helper()
	tokens, err := ParseTokens(text)
	if err != nil {
		t.Fatal(err)
	}
	return tokens
}

func TestTokensAreReadAsPeopleWriteThem(t *testing.T) {
	tokens := parse(t, " 城市 desk : Editor : a:b:c ,\r\nops:operator:xyz\r\nwall:viewer:v=,")
	for header, want := range map[string]User{
		"Bearer a:b:c": {"城市 desk", Editor}, "bearer  xyz": {"ops", Operator}, "Bearer v=": {"wall", Viewer},
		"": {}, "Bearer ": {}, "xyz": {}, "Basic xyz": {}, "Bearer a": {}, "Bearer xy": {}, "Bearer ops:operator:xyz": {},
	} {
		if got, ok := tokens.Bearer(header); got != want || ok != (want != User{}) {
			t.Errorf("%q: got %v, %v", header, got, ok)
		}
	}
}

func TestBadTokensAreRefusedWithoutBeingShown(t *testing.T) {
	for text, cause := range map[string]string{
		"": "no tokens", " , ": "no tokens", "hush": "entry 1", "a:viewer:x,b:hush": "entry 2", "a:editor:": "form", ":editor:hush": "form",
		"a:hush:editor": "unknown role", "a:anyone:hush": "unknown role", "a:viewer:hush,b:operator:hush": "same secret", "a\x00:viewer:hush": "control",
	} {
		if _, err := ParseTokens(text); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func TestASessionLastsAsLongAsItsTimeAndItsSecret(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	session, ok := parse(t, "desk:editor:hush").SignIn("hush", now.Add(time.Hour))
	if !ok || strings.Contains(session, "hush") {
		t.Fatal(session, ok)
	}
	replica := parse(t, "ops:operator:other,desk:viewer:hush")
	if user, _ := replica.Session(session, now); user != (User{"desk", Viewer}) {
		t.Errorf("another replica, on which the role is lower, sees %v", user)
	}
	_, late := replica.Session(session, now.Add(time.Hour))
	_, extended := replica.Session("19"+session[2:], now)
	_, replaced := parse(t, "desk:editor:new").Session(session, now)
	_, asBearer := replica.Bearer("Bearer " + session)
	if late || extended || replaced || asBearer {
		t.Errorf("accepted: late %v, extended %v, with the secret replaced %v, as a bearer token %v", late, extended, replaced, asBearer)
	}
}

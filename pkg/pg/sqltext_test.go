package pg

import (
	"slices"
	"strings"
	"testing"
)

func TestSplitKnowsQuotesAndComments(t *testing.T) {
	for sql, want := range map[string][]Statement{
		"":                       nil,
		"a\u00a0b\u3000'\u00a0'": {"a b '\u00a0'"},
		"a;\nb;; -- c; d":        {"a", "b"},
		"a -- it's\n b":          {"a  \n b"},
		"set a = 1; SET SESSION b TO 2; SET LOCAL c = 3; SET CONSTRAINTS ALL DEFERRED": {"SET LOCAL a = 1", "SET LOCAL b TO 2", "SET LOCAL c = 3", "SET CONSTRAINTS ALL DEFERRED"},
		`a ';''--' ";"; b`:                    {`a ';''--' ";"`, "b"},
		`a '\'; b E'\';'; date'\'`:            {`a '\'`, `b E'\';'`, `date'\'`},
		"a $$;$1$$ $f$ $$; $f$; b$1$; 名$$; c": {"a $$;$1$$ $f$ $$; $f$", "b$1$", "名$$", "c"},
		"a/* ; /* ' */ ; */b; (c; d)":         {"a b", "(c; d)"},
	} {
		if got, err := Split(sql); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", sql, got, err, want)
		}
	}
}

func TestSplitNamesWhatItRefuses(t *testing.T) {
	for sql, want := range map[string]string{
		"a 'b": "never closed", `a "b`: "never closed", "a $x$ b": "never closed", "a /* /* */": "never closed",
		"a (": "bracket", ") a (": "bracket", "a = $1": "parameter $1", "/* a */": "only a comment", "a -- b c\n": "YAML has joined", "Begin; a": "BEGIN", "a\x00": "NUL",
	} {
		if _, err := Split(sql); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", sql, err, want)
		}
	}
}

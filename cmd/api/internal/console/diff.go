package console

import (
	"regexp"
	"strings"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// change is a field that differs between two versions.
type change struct {
	Label  string
	Pieces []piece // none if the earlier value is not known
}

// piece is text that was kept, removed or added.
type piece struct {
	Text           string
	Removed, Added bool
}

// word is also a single Chinese or Japanese character, as those have no spaces between words.
var word = regexp.MustCompile(`(?s)[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Hangul}\pM\pN]+|.`)

// diffWords has the library compare words, by giving each a letter of its own.
func diffWords(before, after string) (pieces []piece) {
	const firstLetter = 0xE000 // above the surrogates
	var words []string
	letters := map[string]rune{}
	spell := func(text string) (spelt []rune) {
		for _, w := range word.FindAllString(text, -1) {
			if letters[w] == 0 {
				letters[w], words = rune(firstLetter+len(words)), append(words, w)
			}
			spelt = append(spelt, letters[w])
		}
		return spelt
	}
	if len(before)+len(after) > 1<<20 { // there would not be letters enough
		return replaced(before, after)
	}
	differ := diffmatchpatch.New()
	for _, d := range differ.DiffCleanupSemantic(differ.DiffMainRunes(spell(before), spell(after), false)) {
		var text strings.Builder
		for _, letter := range d.Text {
			text.WriteString(words[letter-firstLetter])
		}
		pieces = append(pieces, piece{text.String(), d.Type == diffmatchpatch.DiffDelete, d.Type == diffmatchpatch.DiffInsert})
	}
	return pieces
}

func replaced(before, after string) []piece {
	return []piece{{Text: before, Removed: true}, {Text: after, Added: true}}
}

package main

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
)

// screen is the running commentary.
type screen struct{ out io.Writer }

func (s *screen) print(text string) { _, _ = io.WriteString(s.out, text) }

// event prints one line. The text may hold a title, which must not steer the terminal.
func (s *screen) event(label, text string) {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	s.print(fmt.Sprintf("%s  %-9s  %s\n", time.Now().Format(time.TimeOnly), label, text))
}

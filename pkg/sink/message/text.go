package message

import "slices"

var textSyntax = syntax{
	after:  func(at place, _ []byte) place { return at },
	escape: func(_ place, value any) (string, error) { return asText(value) },
}

// ParseText reads a template of plain text. Its events have the fields more, besides the usual ones.
func ParseText(name, text string, more ...string) (*Template, error) {
	return parseAs(textSyntax, name, text, slices.Concat(eventFields, more))
}

package pg

import "strings"

// Text makes any string fit to store as a message: PostgreSQL refuses NUL and broken UTF-8.
func Text(s string) string {
	const maxBytes = 2000
	if len(s) > maxBytes {
		s = s[:maxBytes] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

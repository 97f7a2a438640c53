package database

import (
	"strings"

	"github.com/presstime/presstime/internal/dberror"
)

// Code returns the SQLSTATE of an error from the server, and "" for any other.
func Code(err error) string { return dberror.Code(err) }

// Text makes any string fit to store as a message: PostgreSQL refuses NUL and broken UTF-8.
func Text(s string) string {
	const maxBytes = 2000
	if len(s) > maxBytes {
		s = s[:maxBytes] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

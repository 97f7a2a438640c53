package database

import (
	"strings"

	"github.com/lib/pq"
)

// Code returns the SQLSTATE of an error from the server, and "" for any other.
func Code(err error) string {
	if serverErr := pq.As(err); serverErr != nil {
		return string(serverErr.Code)
	}
	return ""
}

// Text makes any string fit to store as a message: PostgreSQL refuses NUL and broken UTF-8.
func Text(s string) string {
	const maxBytes = 2000
	if len(s) > maxBytes {
		s = s[:maxBytes] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

package news

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

// ErrNotFound means that nothing has the id, or that readers may not see what has.
var ErrNotFound = errors.New("there is no such article")

// ErrChanged is the refusal of a change to a news or release that no longer has the ETag that was expected.
var ErrChanged = errors.New("it has changed since it was read, so nothing was done")

// InvalidError is the refusal of a value. Nothing was stored.
type InvalidError struct {
	Field   string // as the API spells it
	Problem string // reads on from the field's name
}

func (e *InvalidError) Error() string { return e.Field + " " + e.Problem }

func invalid(field, format string, args ...any) error {
	return &InvalidError{field, fmt.Sprintf(format, args...)}
}

// ConflictError is the refusal of a step that the article's state does not allow.
type ConflictError string

func (e ConflictError) Error() string { return string(e) }

// CheckText refuses what PostgreSQL cannot store, and text of more than so many characters.
func CheckText(field, text string, longest int) error {
	switch length := utf8.RuneCountInString(text); {
	case strings.ContainsRune(text, 0):
		return invalid(field, "must not contain a NUL character")
	case !utf8.ValidString(text):
		return invalid(field, "must be UTF-8")
	case length > longest:
		return invalid(field, "has %d characters, and may have %d", length, longest)
	}
	return nil
}

func requireText(field, text string, longest int) error {
	if strings.TrimSpace(text) == "" {
		return invalid(field, "must not be blank")
	}
	return CheckText(field, text, longest)
}

// explain turns the refusals of an adopted table's own constraints and triggers into the caller's fault.
func explain(err error) error {
	switch pg.Classify(err) {
	case pg.Contention:
		return ConflictError("another transaction is holding this article, so nothing was changed; try again")
	case pg.BadRow:
		refusal := pq.As(err)
		return invalid(cmp.Or(refusal.Column, "request"), "was refused by the database: %s", refusal.Message)
	}
	return err
}

// NotFoundError says that there is no such release, revision or link.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

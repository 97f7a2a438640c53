package news

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
)

// A list is paged by the sort key of the last row seen, so that the last page
// costs what the first does, and rows added meanwhile repeat or hide no other.

// ErrCursor is the refusal of a cursor that no page handed out.
var ErrCursor = errors.New("is not the nextCursor of a page of this list")

// PageRequest asks for a page.
type PageRequest struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"200" default:"20" doc:"The most items on a page."`
	Cursor string `query:"cursor" doc:"The nextCursor of the page before."`
}

// Page is a part of a list.
type Page[T any] struct {
	Items      []T    `json:"items" nullable:"false"`
	NextCursor string `json:"nextCursor,omitempty" doc:"Absent on the last page."`
}

// Position is what a query needs to read a page.
type Position[K any] struct {
	After *K  // nil for the first page
	Fetch int // one more than the page holds, which shows whether another follows
}

// StartPage reads a request's cursor, which holds a sort key of type K.
func StartPage[K any](r PageRequest) (Position[K], error) {
	position := Position[K]{Fetch: r.Limit + 1}
	if r.Cursor == "" {
		return position, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(r.Cursor)
	if err != nil || bytes.Contains(text, []byte(`\u0000`)) {
		return position, ErrCursor
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&position.After) != nil || position.After == nil {
		return position, ErrCursor
	}
	return position, nil
}

// CutPage makes a page of the rows that were fetched from a position.
func CutPage[T, K any](rows []T, from Position[K], key func(T) K) (Page[T], error) {
	if len(rows) < from.Fetch {
		return Page[T]{Items: append([]T{}, rows...)}, nil
	}
	rows = rows[:from.Fetch-1]
	text, err := json.Marshal(key(rows[len(rows)-1]))
	return Page[T]{Items: rows, NextCursor: base64.RawURLEncoding.EncodeToString(text)}, err
}

package search

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/presstime/presstime/pkg/delivery"
)

// maxBulkBytes is well under the 10 MiB that small hosted clusters allow.
const maxBulkBytes = 5 << 20

// place is where a document is, or may be.
type place struct {
	Index   string `json:"_index"`
	ID      string `json:"_id"`
	Routing string `json:"routing,omitempty"`
}

func (p place) address() string { return p.Index + "/_doc/" + p.ID }

type action struct {
	place

	Version     int64  `json:"version,omitempty"`
	VersionType string `json:"version_type,omitempty"`
}

// operation is one item of a _bulk request.
type operation struct {
	lines   []byte
	removes bool
}

// encode deletes if there is no document.
func encode(do action, doc *document) (operation, error) {
	var lines bytes.Buffer
	out := json.NewEncoder(&lines)
	out.SetEscapeHTML(false)
	if doc == nil {
		err := out.Encode(map[string]action{"delete": do})
		return operation{lines.Bytes(), true}, err
	}
	err := errors.Join(out.Encode(map[string]action{"index": do}), out.Encode(doc))
	return operation{lines: lines.Bytes()}, err
}

// result is what came of an operation.
type result struct {
	index  string // behind an alias, the one that took it
	absent bool   // there was nothing to delete
	err    error
}

func failed(n int, err error) []result { return slices.Repeat([]result{{err: err}}, n) }

// bulk sends operations, in halves if they are too much for one request.
func (s *sink) bulk(ctx context.Context, batch delivery.Batch, operations []operation) []result {
	if batch.Expired(ctx) {
		return failed(len(operations), delivery.ErrNotTried)
	}
	path, size, lines := "_bulk", 0, make([][]byte, len(operations))
	for i, op := range operations {
		if lines[i], size = op.lines, size+len(op.lines); op.removes {
			path = "_bulk?refresh=true" // until a refresh, searches still find what was deleted
		}
	}
	if size <= maxBulkBytes || len(operations) == 1 {
		got := s.call(ctx, http.MethodPost, path, "application/x-ndjson", slices.Concat(lines...))
		switch {
		case got.err == nil:
			return results(got.body, len(operations))
		case got.status != http.StatusRequestEntityTooLarge:
			return failed(len(operations), got.err)
		case len(operations) == 1:
			return failed(1, delivery.Refuse(got.err))
		}
	}
	half := len(operations) / 2
	return append(s.bulk(ctx, batch, operations[:half]), s.bulk(ctx, batch, operations[half:])...)
}

type bulkItem struct {
	Index  string `json:"_index"`
	Status int    `json:"status"`
	Error  cause  `json:"error"`
}

// results reads the answer to a _bulk request, which is a success even if every item failed.
func results(body []byte, n int) []result {
	var got struct {
		Items []struct{ Index, Delete *bulkItem }
	}
	if err := json.Unmarshal(body, &got); err != nil || len(got.Items) != n {
		return failed(n, errors.New("the answer to _bulk is not that of a search engine: check the url"))
	}
	all := failed(n, errors.New("the answer to _bulk says nothing of this document"))
	for i, item := range got.Items {
		switch {
		case item.Index != nil:
			all[i] = result{index: item.Index.Index, err: item.Index.outcome()}
		case item.Delete == nil:
		case item.Delete.Status == http.StatusNotFound:
			all[i] = result{index: item.Delete.Index, absent: true}
		case item.Delete.Error.noWriteIndex():
			all[i] = result{index: noIndex, absent: true}
		default:
			all[i] = result{index: item.Delete.Index, err: item.Delete.outcome()}
		}
	}
	return all
}

// currentVersion is in the reason for a conflict. Nothing else tells the version of a document that was just deleted.
var currentVersion = regexp.MustCompile(`current version \[(\d+)\]`)

func (r bulkItem) outcome() error {
	if r.Status/100 == 2 {
		return nil
	}
	if match := currentVersion.FindStringSubmatch(r.Error.Reason); r.Status == http.StatusConflict && match != nil {
		if version, err := strconv.ParseInt(match[1], 10, 64); err == nil {
			return delivery.Conflict{Version: version}
		}
	}
	err := fmt.Errorf("HTTP %d %s", r.Status, r.Error)
	// The engines answer 400 to these states of an index too.
	ofIndex := r.Error.closedIndex() || r.Error.Type == "validation_exception" || r.Error.noWriteIndex()
	if delivery.StatusRefuses(r.Status) && !ofIndex {
		return delivery.Refuse(err)
	}
	return err
}

func (c cause) closedIndex() bool { return c.Type == "index_closed_exception" }

func (c cause) noWriteIndex() bool { return strings.Contains(c.Reason, "no write index") }

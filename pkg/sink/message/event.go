package message

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/presstime/presstime/pkg/delivery"
)

// Event is what a template is given: an event's JSON, whose shape only its sender knows, and its id.
type Event map[string]any

var eventFields = []string{"id", "type", "timestamp", "data"}

// null stands for JSON's, which a template could otherwise not tell from a field that is missing.
type null struct{}

// NewEvent reads an item.
func NewEvent(item delivery.Item) (Event, error) {
	body, err := item.Body()
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	event := Event{"id": item.ID()}
	err = decoder.Decode(&event)
	event["data"] = forTemplates(event["data"])
	return event, err
}

// forTemplates lets whole numbers be compared. Others keep their digits.
func forTemplates(value any) any {
	switch v := value.(type) {
	case nil:
		return (*null)(nil)
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
	case []any:
		for i := range v {
			v[i] = forTemplates(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = forTemplates(v[key])
		}
	}
	return value
}

func asJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// asText is a string itself, nothing for null, and JSON for the rest.
func asText(value any) (string, error) {
	switch value.(type) {
	case string, escapedPath:
		return fmt.Sprint(value), nil
	case *null:
		return "", nil
	}
	return asJSON(value)
}

package leadnews

import (
	"encoding/json"
	"strings"
)

// Block is a piece of an article's body.
type Block struct {
	IsImage bool
	Value   string // text, which may be blank; or an address as it was written, not yet safe to use
}

// ParseContent reads a content column as real rows have it: a JSON array of blocks, or else plain text.
// A block's type has any case, and is text if it is missing; its value is a string or a number. Other
// blocks, such as a video, are left out.
func ParseContent(content string) []Block {
	var written []struct {
		Type  string          `json:"type"`
		Value json.RawMessage `json:"value"`
	}
	content = strings.TrimPrefix(content, "\uFEFF")
	if content != "" && json.Unmarshal([]byte(strings.TrimSpace(content)), &written) != nil {
		return []Block{{Value: content}}
	}
	var blocks []Block
	for _, block := range written {
		value, ok := textOf(block.Value)
		switch kind := strings.ToLower(strings.TrimSpace(block.Type)); {
		case !ok:
		case kind == "text" || kind == "":
			blocks = append(blocks, Block{Value: value})
		case kind == "image" && strings.TrimSpace(value) != "":
			blocks = append(blocks, Block{IsImage: true, Value: strings.TrimSpace(value)})
		}
	}
	return blocks
}

// CountBlocks also counts those that ParseContent leaves out. Plain text has none.
func CountBlocks(content string) int {
	var written []struct{}
	if json.Unmarshal([]byte(strings.TrimSpace(strings.TrimPrefix(content, "\uFEFF"))), &written) != nil {
		return 0
	}
	return len(written)
}

func textOf(value json.RawMessage) (string, bool) {
	var text *string
	if json.Unmarshal(value, &text) == nil && text != nil {
		return *text, true
	}
	var number json.Number
	err := json.Unmarshal(value, &number)
	return number.String(), err == nil && number != ""
}

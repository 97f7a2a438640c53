package delivery

import (
	"encoding/json"
	"strings"
)

// Block is a paragraph or an image. Exactly one of its fields is set.
type Block struct {
	Text  string
	Image string // as it was written: not yet safe to use as an address
}

// Blocks reads the content: a JSON array of text and image blocks, or else plain text. Each line
// of text is a paragraph. Blank blocks, and those of other types, are left out.
func (a Article) Blocks() []Block {
	var written []struct {
		Type  string          `json:"type"`
		Value json.RawMessage `json:"value"`
	}
	content := strings.TrimSpace(strings.TrimPrefix(a.Content, "\uFEFF"))
	if json.Unmarshal([]byte(content), &written) != nil {
		return paragraphs(content)
	}
	var blocks []Block
	for _, block := range written {
		var value string
		if json.Unmarshal(block.Value, &value) != nil {
			var number json.Number
			_ = json.Unmarshal(block.Value, &number) // anything else is blank
			value = number.String()
		}
		switch value = strings.TrimSpace(value); strings.ToLower(block.Type) {
		case "text", "":
			blocks = append(blocks, paragraphs(value)...)
		case "image":
			if value != "" {
				blocks = append(blocks, Block{Image: value})
			}
		}
	}
	return blocks
}

func paragraphs(text string) []Block {
	var blocks []Block
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			blocks = append(blocks, Block{Text: line})
		}
	}
	return blocks
}

// PlainText is the text of blocks, a line for each paragraph.
func PlainText(blocks []Block) string {
	var lines []string
	for _, block := range blocks {
		if block.Text != "" {
			lines = append(lines, block.Text)
		}
	}
	return strings.Join(lines, "\n")
}

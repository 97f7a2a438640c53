package delivery

import "github.com/presstime/presstime/internal/leadnews"

// Block is a paragraph or an image. Exactly one of its fields is set.
type Block struct {
	Text  string
	Image string // as it was written: not yet safe to use as an address
}

// Blocks reads the content: a JSON array of text and image blocks, or else plain text. Each line
// of text is a paragraph. Blank blocks, and those of other types, are left out.
func (a Article) Blocks() []Block {
	var blocks []Block
	for block := range leadnews.Paragraphs(a.Content) {
		if block.IsImage {
			blocks = append(blocks, Block{Image: block.Value})
		} else {
			blocks = append(blocks, Block{Text: block.Value})
		}
	}
	return blocks
}

package console

import (
	"regexp"
	"strings"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/news"
)

// imageLine is ![](ADDRESS), as in Markdown. After a backslash, or with more on the line, it is text.
var imageLine = regexp.MustCompile(`^\s*(\\*)!\[([^\]]*)\]\(\s*([^\s\]]+)\s*\)\s*$`)

// unixLines makes no copy of text that needs none, as a strings.Replacer would.
func unixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// addressText escapes what would end an address in the editor.
var addressText = strings.NewReplacer(" ", "%20", "]", "%5D", "\n", "", "\r", "", "\t", "")

func coverText(covers news.Images) string {
	lines := make([]string, len(covers))
	for i, cover := range covers {
		lines[i] = addressText.Replace(strings.TrimSpace(cover))
	}
	return strings.Join(lines, "\n")
}

// readImage returns the parts of imageLine, or nil.
func readImage(line string) []string {
	if !strings.Contains(line, "![") { // far quicker than the expression
		return nil
	}
	return imageLine.FindStringSubmatch(line)
}

// bodyText is a body as the editor's text area has it: blocks with a blank line between.
func bodyText(blocks news.Blocks) string {
	var text strings.Builder
	for _, block := range blocks {
		if block.Type != "image" && strings.TrimSpace(block.Value) == "" {
			continue
		}
		if text.Len() > 0 {
			text.WriteString("\n\n")
		}
		if block.Type == "image" {
			text.WriteString("![](" + addressText.Replace(block.Value) + ")")
			continue
		}
		for line := range strings.Lines(unixLines(block.Value)) {
			if readImage(line) != nil {
				line = strings.Replace(line, "![", `\![`, 1)
			}
			text.WriteString(line)
		}
	}
	return text.String()
}

// parseBody undoes bodyText. Words between the brackets of an image become a paragraph below it.
// It stops once there are more blocks than can be saved.
func parseBody(text string) news.Blocks {
	blocks := news.Blocks{}
	var paragraph strings.Builder
	endParagraph := func() {
		if paragraph.Len() > 0 {
			blocks = append(blocks, news.Block{Type: "text", Value: strings.TrimSuffix(paragraph.String(), "\n")})
			paragraph.Reset()
		}
	}
	for line := range strings.Lines(unixLines(text)) {
		switch image := readImage(line); {
		case len(blocks) > article.MaxBlocks:
			return blocks
		case strings.TrimSpace(line) == "":
			endParagraph()
		case image == nil:
			paragraph.WriteString(line)
		case image[1] != "":
			paragraph.WriteString(strings.Replace(line, `\`, "", 1))
		default:
			endParagraph()
			blocks = append(blocks, news.Block{Type: "image", Value: image[3]})
			if caption := strings.TrimSpace(image[2]); caption != "" {
				blocks = append(blocks, news.Block{Type: "text", Value: caption})
			}
		}
	}
	endParagraph()
	return blocks
}

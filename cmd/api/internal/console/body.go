package console

import (
	"regexp"
	"strings"

	"github.com/presstime/presstime/pkg/news"
)

// imageLine is ![](ADDRESS), as in Markdown. After a backslash, or with more on the line, it is text.
var imageLine = regexp.MustCompile(`^\s*(\\*)!\[([^\]]*)\]\(\s*([^\s\]]+)\s*\)\s*$`)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// addressText escapes what would end an address in the editor.
var addressText = strings.NewReplacer(" ", "%20", "]", "%5D", "\n", "", "\r", "", "\t", "")

func coverText(covers news.Images) string {
	lines := make([]string, len(covers))
	for i, cover := range covers {
		lines[i] = addressText.Replace(strings.TrimSpace(cover))
	}
	return strings.Join(lines, "\n")
}

// bodyText is a body as the editor's text area has it: blocks with a blank line between.
func bodyText(blocks news.Blocks) string {
	var parts []string
	for _, block := range blocks {
		if block.Type == "image" {
			parts = append(parts, "![]("+addressText.Replace(block.Value)+")")
			continue
		}
		lines := strings.Split(lineEnds.Replace(block.Value), "\n")
		for i, line := range lines {
			if imageLine.MatchString(line) {
				lines[i] = strings.Replace(line, "![", `\![`, 1)
			}
		}
		if strings.TrimSpace(block.Value) != "" {
			parts = append(parts, strings.Join(lines, "\n"))
		}
	}
	return strings.Join(parts, "\n\n")
}

// parseBody undoes bodyText. Words between the brackets of an image become a paragraph below it.
func parseBody(text string) news.Blocks {
	blocks := news.Blocks{}
	inParagraph := false
	for line := range strings.SplitSeq(lineEnds.Replace(text), "\n") {
		image := imageLine.FindStringSubmatch(line)
		if image != nil && image[1] != "" {
			line, image = strings.Replace(line, `\`, "", 1), nil
		}
		isText := image == nil && strings.TrimSpace(line) != ""
		switch {
		case isText && inParagraph:
			blocks[len(blocks)-1].Value += "\n" + line
		case isText:
			blocks = append(blocks, news.Block{Type: "text", Value: line})
		case image != nil:
			blocks = append(blocks, news.Block{Type: "image", Value: image[3]})
			if caption := strings.TrimSpace(image[2]); caption != "" {
				blocks = append(blocks, news.Block{Type: "text", Value: caption})
			}
		}
		inParagraph = isText
	}
	return blocks
}

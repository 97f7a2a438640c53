package console

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/news"
)

func TestABodyIsReadAsPeopleTypeIt(t *testing.T) {
	got := parseBody("\r\n　　第一段\r\nsame block\r\n \r\n ![The quay]( a(1).jpg ) \r\nImage: Reuters\r\n\\![](b.jpg)\r\n![](c.jpg) Photo: Ann (AP)")
	want := news.Blocks{
		{Type: "text", Value: "　　第一段\nsame block"}, {Type: "image", Value: "a(1).jpg"},
		{Type: "text", Value: "The quay"}, {Type: "text", Value: "Image: Reuters\n![](b.jpg)\n![](c.jpg) Photo: Ann (AP)"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestBodiesAndDiffsLoseNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "word ", "字", "![](x)", `\`, "![", "](", ")", " b", "😀", "<b>"}
	text := func() (s string) {
		for range 1 + random.IntN(5) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	for range 2000 {
		blocks := news.Blocks{{Type: "text", Value: text() + "\n" + text()}, {Type: "image", Value: addressText.Replace("p" + text() + ".jpg")}, {Type: "text", Value: text()}}
		if got := parseBody(bodyText(blocks)); !slices.Equal(got, blocks) {
			t.Fatalf("%q came back as %q", blocks, got)
		}
		var before, after strings.Builder
		for _, p := range diffWords(blocks[0].Value, blocks[2].Value) {
			if !p.Added {
				before.WriteString(p.Text)
			}
			if !p.Removed {
				after.WriteString(p.Text)
			}
		}
		if before.String() != blocks[0].Value || after.String() != blocks[2].Value {
			t.Fatalf("the diff of %q is from %q to %q", blocks, before.String(), after.String())
		}
	}
}

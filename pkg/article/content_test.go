package article

import (
	"slices"
	"testing"
)

func TestEveryFormOfContentIsRead(t *testing.T) {
	for content, want := range map[string][]PageBlock{
		``:                           nil,
		`[]`:                         nil,
		`null`:                       nil,
		"One\r\n\r\n　　二\n":           {{Text: "One"}, {Text: "二"}},
		`[Update] The bridge opens`:  {{Text: "[Update] The bridge opens"}},
		`[1]`:                        {{Text: "[1]"}},
		`[{"value":"a"}] b`:          {{Text: `[{"value":"a"}] b`}},
		`[{"value":"a"}][`:           {{Text: `[{"value":"a"}][`}},
		`[{"value":"a"},]`:           {{Text: `[{"value":"a"},]`}},
		`[{"value":"a"}`:             {{Text: `[{"value":"a"}`}},
		`[{"value":"a"},{"type":1}]`: {{Text: `[{"value":"a"},{"type":1}]`}},
		` [{"type":"image","value":"x"},{"value":-1.50},{}] `: {{Image: "x"}, {Text: "-1.50"}},
		`2024`: {{Text: "2024"}},
		`[{"type":"text","value":"a\nb","style":{"bold":true}},{"type":"image","value":" x.jpg "}]`:         {{Text: "a"}, {Text: "b"}, {Image: "x.jpg"}},
		`[{"type":"text","value":" "},{"type":"image","value":""},{"type":"text","value":null},{},null]`:    nil,
		`[{"type":"text","value":2024},{"type":"video","value":"v.mp4"},{"type":"text","value":{"a":"b"}}]`: {{Text: "2024"}},
	} {
		if got := (Article{Content: content}).Blocks(); !slices.Equal(got, want) {
			t.Errorf("%q gives %+v, want %+v", content, got, want)
		}
	}
}

package message

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
)

func eventWith(t *testing.T, data string) Event {
	t.Helper()
	event, err := NewEvent(delivery.Item{EventID: 7, Nonce: "ab", Type: "a.b", Data: data})
	if err != nil {
		t.Fatal(err)
	}
	return event
}

const sample = `{"s": "a \"b\" <c>", "big": 9007199254740993, "huge": 1e400, "price": 19.90, "zero": 0, "none": null, "empty": "", "dots": "..",
                 "list": [1, "x"], "url": "https://h/a b/%2F/1.html?x", "up": "/a/../../b"}`

func TestJSON(t *testing.T) {
	for text, want := range map[string]string{
		`[{{.id}}, {{.data.s}}, "<{{.data.s}}>"]`:                                                 `["evt_7_ab", "a \"b\" <c>", "<a \"b\" <c>>"]`,
		`[{{.data.big}}, {{.data.huge}}, {{.data.price}}]`:                                        `[9007199254740993, 1e400, 19.90]`,
		`[{{.data.none}}, "{{.data.none}}", "\"{{.data.list}}\\"]`:                                `[null, "", "\"[1,\"x\"]\\"]`,
		`[{{or .data.lacking "x"}}, {{or .data.none 1}}]`:                                         `["x", 1]`,
		`[{{if gt .data.zero -1}}1{{end}}{{if .data.zero}}2{{end}}]`:                              `[1]`,
		`[{{range $i, $v := .data.list}}{{if $i}},{{end}}"{{.}}"{{end}}]`:                         `["1","x"]`,
		`{{$s := .data.s}}{{printf "%s!" $s}}`:                                                    `"a \"b\" <c>!"`,
		`[{{.data.lacking | default 1}}, {{.data.none | default 2}}, {{.data.zero | default 3}}]`: `[1, 2, 0]`,
		`{{print .data.none .data.zero}}`:                                                         `"0"`,
		`{{printf "%s" .data.lacking}}`:                                                           `fill in body: the event has nothing for an argument of a function`,
		`{{printf "%s" .data.zero}}`:                                                              `fill in body: a verb of printf does not fit its value; %v fits any`,
		`[{{.data.lacking}}]`:                                                                     `fill in body: the event has nothing for {{.data.lacking}}`,
		`[{{range .data.list}}{{.}}{{end}}]`:                                                      `body is not JSON once it is filled in`,
		`"{{range .data.big}}0123456789012345678901234567890123{{end}}"`:                          `fill in body: it would be over 4 MiB`,
		`{"a": {{.Data}}}`:                                                                        `an event has no .Data; it has .id, .type, .timestamp, .data`,
		`a={{.type}}`:                                                                             errNotJSON.Error(),
		`{{if .data.s}}"{{end}}{{.data.s}}"`:                                                      `the block on .data.s has to close every quote that it opens, and cannot hold the ? of a URL`,
		`{{define "x"}}{{.}}{{end}}{{template "x" .}}`:                                            `cannot define other templates`,
		`{{escape 0 "" .type}}`:                                                                   `1: function "escape" not defined`,
	} {
		var got []byte
		parsed, err := ParseJSON("body", text)
		if err == nil {
			got, err = parsed.Fill(eventWith(t, sample))
		}
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestURL(t *testing.T) {
	const hostIsFixed = "can use the event only after the /"
	for text, want := range map[string]string{
		`http://h/{{.data.s}}?q={{.data.s}}&e={{.data.empty}}`: `http://h/a%20%22b%22%20%3Cc%3E?q=a%20%22b%22%20%3Cc%3E&e=`,
		`http://h/{{path .data.url}}?p={{path .data.up}}`:      `http://h/a%20b///1.html?p=a%2F..%2F..%2Fb`,
		`http://h/{{.data.up}}`:                                `has . or ..`,
		`http://h/x/{{.data.dots}}`:                            `has . or ..`,
		`http://h/{{path .data.up}}`:                           `has . or ..`,
		`http://h/x/{{.data.none}}`:                            `is empty`,
		`http://h/{{path .data.none}}`:                         `no address of a page`,
		`http://{{.type}}/`:                                    hostIsFixed,
		`http://h{{.type}}/`:                                   hostIsFixed,
		`http://h:{{.data.zero}}`:                              hostIsFixed,
		`{{.data.url}}`:                                        hostIsFixed,
	} {
		var got string
		parsed, err := ParseURL("url", text)
		if err == nil {
			got, err = parsed.Fill(eventWith(t, sample))
		}
		if got != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

func TestAnyTextArrivesAsItself(t *testing.T) {
	body, bodyErr := ParseJSON("body", `[{{.data}}, "{{.data}}", "\\{{.data}}\""]`)
	address, addressErr := ParseURL("url", `http://h/x{{.data}}x?q={{.data}}`)
	if bodyErr != nil || addressErr != nil {
		t.Fatal(bodyErr, addressErr)
	}
	parts := []string{`"`, `\`, `,`, `]`, `{{.id}}`, "\n", "\x01", "/", "?", "#", "&", "=", "@", "%2F", "+", " ", "é", "新", "\u2028", "a"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text string
		for range random.IntN(8) + 1 {
			text += parts[random.IntN(len(parts))]
		}
		data, _ := json.Marshal(text)
		var got []string
		filled, err := body.Fill(eventWith(t, string(data)))
		if err != nil || json.Unmarshal(filled, &got) != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", []string{text, text, `\` + text + `"`}) {
			t.Fatalf("%q gives %s, %v", text, filled, err)
		}
		link, err := address.Fill(eventWith(t, string(data)))
		u, parseErr := url.Parse(link)
		if err != nil || parseErr != nil || u.Host != "h" || u.Path != "/x"+text+"x" || strings.Count(link, "/") != 3 || u.Query().Get("q") != text {
			t.Fatalf("%q gives %s, %v", text, link, err)
		}
	}
}
